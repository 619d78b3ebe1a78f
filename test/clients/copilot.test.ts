import { join } from "node:path";
import { expect, test } from "vitest";
import { serveScript } from "../support/command.ts";
import { launched, turns, workspaceWith } from "./client.ts";

test("Copilot CLI reads a file without a GitHub login, on a model from its picker", async () => {
  const workspace = workspaceWith({ "word.txt": "value=heron\n" });
  const gateway = await serveScript(async (run) => {
    if (run.tools.length === 0) return run.text("A word");
    const [{ text }] = await run.call([{ name: "view", args: { path: join(workspace, "word.txt") } }]);
    await run.text(`${run.model.id} read ${/value=(\w+)/.exec(text)[1]}.`);
  });
  const ask = launched(["copilot"], gateway, workspace, {});
  expect(await ask("--model", "caretgate/sim-plain", "--prompt", "Read the word")).toContain("sim-plain read heron.");
  expect(turns(gateway)).toEqual(["finished"]);
});
