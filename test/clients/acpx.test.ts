// `caretgate acp`, driven by a real ACP client.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startSimulator } from "../../src/simulator/index.ts";
import { BIN } from "../support/command.ts";
import { client, workspaceWith } from "./client.ts";

test("acpx holds a talk of two turns, and allows a write in its folder", async () => {
  const sim = await startSimulator({
    async script(run) {
      if (run.prompt.text.includes("Who am I?")) return run.text(`You are ${/I am (\w+)/.exec(run.shown)[1]}.`);
      await run.builtin("write", { path: "name.txt", text: "Ada" });
      await run.text("Saved.");
    },
  });
  onTestFinished(() => sim.close());
  const workspace = workspaceWith({});
  const agent = join(workspaceWith({ "coder/instructions.md": "Write code." }), "coder");
  const command = ["acpx", "--agent", `${process.execPath} ${BIN} acp ${agent}`, "--approve-all", "--ttl", "60"];
  const acpx = client(command, workspace, { CURSOR_BACKEND_URL: sim.url, CURSOR_API_KEY: "cursor-key" });

  await acpx("sessions", "new");
  onTestFinished(() => acpx("sessions", "close"));
  expect(await acpx("prompt", "I am Ada")).toMatch(/write .*name\.txt.*Saved\./s);
  expect(readFileSync(join(workspace, "name.txt"), "utf8")).toBe("Ada");
  expect(await acpx("prompt", "Who am I?")).toMatch("You are Ada.");
});
