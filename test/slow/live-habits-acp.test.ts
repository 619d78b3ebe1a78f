import { expect, test } from "vitest";
import { acpBackend } from "../support/acp-agent.ts";
import { DIALECTS, speak, user } from "../support/dialects.ts";
import { useGateway } from "../support/gateway.ts";

const gate = await useGateway((simulator) => acpBackend(simulator, { apiKey: "dummy" }));

test("a blank line parts the texts around a tool that Cursor's CLI runs itself", async () => {
  gate.sim.script = async (run) => {
    run.text("Looking.");
    await run.builtin("grep", { pattern: "sum" });
    run.text("It is 4.");
  };
  expect((await speak(gate, DIALECTS[0]).ask([user("Sum?")])).text).toBe("Looking.\n\nIt is 4.");
});
