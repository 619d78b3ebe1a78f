import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { serveScript } from "../support/command.ts";
import { PNG } from "../support/gateway.ts";
import { turns, workspaceWith } from "./client.ts";
import { codex, codexByHand } from "./codex.ts";

const ANY_MODEL = { CARETGATE_MODELS_FALLBACK: "auto" };

test("an image and a subagent from a namespace leave Codex on one run", async () => {
  const workspace = workspaceWith({ "dot.png": PNG });
  const gateway = await serveScript(async (run) => {
    if (run.shown.includes("Count to three")) return run.text("1 2 3");
    const [image] = await run.call([{ name: "view_image", args: { path: "dot.png" } }]);
    expect(image.images).toHaveLength(1);
    const [spawned] = await run.call([{ name: "multi_agent_v1__spawn_agent", args: { message: "Count to three" } }]);
    const targets = [JSON.parse(spawned.text).agent_id];
    const [report] = await run.call([{ name: "multi_agent_v1__wait_agent", args: { targets } }]);
    await run.text(report.text);
  });
  expect(await codex(gateway, workspace)("Go")).toContain("1 2 3");
  expect(turns(gateway)).toEqual(["finished", "finished"]);
});

test("the tools that Codex finds by searching are offered on a second run", async () => {
  const gateway = await serveScript(async (run) => {
    if (run.tools.some(({ name }) => name.endsWith("spawn_agent"))) return run.text("Found it.");
    await run.call([{ name: "tool_search", args: { query: "spawn agent" } }]);
  }, ANY_MODEL);
  expect(await codexByHand(gateway, workspaceWith({}), "gpt-5.5")("Go")).toBe("Found it.");
  expect(turns(gateway)).toEqual(["cancelled", "finished"]);
});

test("Codex patches a file from a script, with tools that it declares inside the input", async () => {
  const workspace = workspaceWith({ "story.txt": "BLANK\n" });
  const gateway = await serveScript(async (run) => {
    const patch = codex.edit("story.txt", "BLANK", "heron").args.input;
    await run.call([
      { name: "functions__exec", args: { input: `await tools.apply_patch(${JSON.stringify(patch)});` } },
    ]);
    await run.text("Patched.");
  }, ANY_MODEL);
  await codexByHand(gateway, workspace, "gpt-6.2-sol")("Go");
  expect(turns(gateway)).toEqual(["finished"]);
  expect(readFileSync(join(workspace, "story.txt"), "utf8")).toBe("heron\n");
});
