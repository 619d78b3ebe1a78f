import { expect, test } from "vitest";
import { chatWith, result, TOOLS, user } from "../support/chat.ts";
import { useGateway } from "../support/gateway.ts";

const gate = await useGateway();
const { sim } = gate;
const ask = chatWith(gate);

test("500 rounds stay on one run", async () => {
  sim.script = async (run) => {
    for (let round = 0; round < 500; round++) {
      const [{ text }] = await run.call([{ name: "lookup", args: { q: String(round) } }]);
      expect(text).toBe(`got ${round}`);
    }
    run.text("Done.");
  };
  const messages = [user("Go")];
  const ids = new Set();
  let response = await ask(messages, { tools: TOOLS });
  while (response.calls.length > 0) {
    const [call] = response.calls;
    ids.add(call.id);
    messages.push(response.message, result(call, `got ${JSON.parse(call.function.arguments).q}`));
    response = await ask(messages, { tools: TOOLS });
  }
  expect(response.text).toBe("Done.");
  expect(ids.size).toBe(500);
  expect(sim.runs).toHaveLength(1);
}, 60_000);
