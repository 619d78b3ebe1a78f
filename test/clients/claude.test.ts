import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { serveScript } from "../support/command.ts";
import { PNG } from "../support/gateway.ts";
import { pdfOf } from "../support/pdf.ts";
import { claude } from "./claude.ts";
import { turns, workspaceWith } from "./client.ts";

test("Claude Code compacts after an overflow in mid-loop, and finishes the task", async () => {
  const workspace = workspaceWith({ "log.txt": "LONG-WINDED\n", "story.txt": "BLANK\n" });
  const story = join(workspace, "story.txt");
  const gateway = await serveScript(async (run) => {
    if (gateway.simulator.runs.length === 1) {
      await run.call([claude.read(join(workspace, "log.txt"))]);
      await run.call([claude.read(story)]);
      run.fail("resource_exhausted", "Error", { error: 29, title: "Conversation too long", detail: "" });
    }
    if (!run.shown.includes("The word is heron")) {
      expect(run.shown).toContain("LONG-WINDED");
      return run.text("<summary>The word is heron.</summary>");
    }
    expect(run.shown).not.toContain("Fill in the blank");
    await run.call([claude.read(story)]);
    await run.call([claude.edit(story, "BLANK", "heron")]);
    await run.text("Filled in.");
  });

  expect(await claude(gateway, workspace)("Fill in the blank")).toBe("Filled in.");
  expect(turns(gateway)).toEqual(["failed", "finished", "finished"]);
  expect(readFileSync(story, "utf8")).toBe("heron\n");
});

test("an image and a haiku subagent leave Claude Code on one run, and a tool that it finds starts another", async () => {
  const workspace = workspaceWith({ "dot.png": PNG });
  const childStarted = Promise.withResolvers();
  const gateway = await serveScript(async (run) => {
    const has = (tool) => run.tools.some(({ name }) => name === tool);
    if (has("NotebookEdit")) return run.text("Found it.");
    if (run.shown.includes("Count to three")) {
      childStarted.resolve();
      return run.text("1 2 3");
    }
    const [image] = await run.call([claude.read(join(workspace, "dot.png"))]);
    expect(image.images).toHaveLength(1);
    await run.call([{ name: "Agent", args: { description: "Count", prompt: "Count to three", model: "haiku" } }]);
    await childStarted.promise;
    await run.call([{ name: "ToolSearch", args: { query: "select:NotebookEdit" } }]);
  });

  expect(await claude(gateway, workspace, { env: { ENABLE_TOOL_SEARCH: "true" } })("Go")).toContain("Found it.");
  // The subagent's notice can come after the answer, and then makes a turn of its own.
  expect(turns(gateway).slice(0, 3)).toEqual(["cancelled", "finished", "finished"]);
});

test("Claude Code reads a PDF, and goes on from it in later turns", async () => {
  const workspace = workspaceWith({ "door.pdf": pdfOf(["Doors.", "The code is plum."]) });
  const gateway = await serveScript(async (run) => {
    if (run.shown.includes("Say it again")) return run.text(`Still ${/The code is (\w+)/.exec(run.shown)[1]}.`);
    const [{ text }] = await run.call([claude.read(join(workspace, "door.pdf"))]);
    await run.text(`It is ${/Page 2 of 2]\nThe code is (\w+)/.exec(text)[1]}.`);
  });

  const ask = claude(gateway, workspace);
  expect(await ask("Find the code")).toBe("It is plum.");
  expect(await ask(...claude.resume, "Say it again")).toBe("Still plum.");
  expect(turns(gateway)).toEqual(["finished", "finished"]);
  expect(gateway.simulator.runs.at(-1).prompt.text).not.toContain("plum");
});

test("another provider, key or model in the user's environment and settings does not divert Claude Code", async () => {
  const gateway = await serveScript((run) => run.text(`This is ${run.model.id}.`));
  const env = { ANTHROPIC_BASE_URL: "http://127.0.0.1:1", ANTHROPIC_AUTH_TOKEN: "other", ANTHROPIC_MODEL: "other" };
  const ask = claude(gateway, workspaceWith({}), {
    model: "sim-plain",
    env: { ...env, CLAUDE_CODE_USE_BEDROCK: "1" },
    settings: { env: { ...env, CLAUDE_CODE_USE_VERTEX: "1" }, model: "other" },
  });
  expect(await ask("Go")).toBe("This is sim-plain.");
});

test("Claude Code's permission mode is the user's own, but never auto", async () => {
  const gateway = await serveScript((run) => run.text("Hello."));
  const mode = async (defaultMode, ...args) => {
    const ask = claude(gateway, workspaceWith({}), { settings: { permissions: { defaultMode } } });
    return /"permissionMode":"(\w+)"/.exec(await ask("--verbose", "--output-format=stream-json", ...args, "Go"))[1];
  };
  expect(await mode("auto")).toBe("default");
  expect(await mode("plan")).toBe("plan");
  expect(await mode("plan", "--permission-mode", "acceptEdits")).toBe("acceptEdits");
});

test.each([
  ["claude-opus-4-5", {}, { thinking: "true" }, 200_000],
  ["claude-opus-4-5", { MAX_THINKING_TOKENS: "0" }, { thinking: "false" }, 200_000],
  ["claude-opus-4-6[context=1m]", {}, { thinking: "true", context: "1m", effort: "high" }, 1_000_000],
  ["opus[1m]", {}, { thinking: "true", context: "1m", effort: "high" }, 1_000_000],
  ["claude-haiku-4-5-20251001[1m]", {}, { thinking: "true" }, 200_000],
])(
  "Claude Code launched on %s with %j runs %j, and knows its window",
  async (model, env, parameters, contextWindow) => {
    const gateway = await serveScript((run) => run.text("Hello."));
    const output = await claude(gateway, workspaceWith({}), { model, env })("--output-format", "json", "Hi");
    expect(Object.values(JSON.parse(output).modelUsage)).toMatchObject([{ contextWindow }]);
    expect(gateway.simulator.runs.at(-1).model.parameters).toEqual(parameters);
  },
);
