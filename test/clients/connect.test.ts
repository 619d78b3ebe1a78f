import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BIN, serveScript } from "../support/command.ts";
import { claude } from "./claude.ts";
import { client, turns, workspaceWith } from "./client.ts";
import { codex } from "./codex.ts";
import { gemini } from "./gemini.ts";
import { opencode } from "./opencode.ts";

test.for([
  ["codex", codex],
  ["claude", claude],
  ["gemini", gemini],
  ["opencode", opencode],
])("after connect, a plain %s finishes a task on its own key, and launch still works", async ([name, driver]) => {
  const { command, files, env } = driver.plain;
  // A project's own .env must not hide the one that holds Gemini CLI's address.
  const workspace = workspaceWith({ "word.txt": "value=heron\n", "story.txt": "BLANK\n", ".env": "DEBUG_LEVEL=0\n" });
  const story = join(workspace, "story.txt");
  const HOME = workspaceWith(files);
  const gateway = await serveScript(
    async (run) => {
      if (run.tools.length === 0) return run.text("A story");
      if (run.shown.includes("Which model")) return run.text(`This is ${run.model.id}.`);
      const [{ text }] = await run.call([driver.read(join(workspace, "word.txt"))]);
      await run.call([driver.read(story)]);
      await run.call([driver.edit(story, "BLANK", /value=(\w+)/.exec(text)[1])]);
      await run.text(`Filled in by ${run.model.id}.`);
    },
    { HOME, CARETGATE_API_KEY: undefined },
  );
  const caretgate = client([process.execPath, BIN], workspace, { HOME, ...env });

  await caretgate("connect", name);
  expect(await client(command, workspace, { HOME, ...env })("Fill in the blank")).toContain("Filled in by default.");
  expect(readFileSync(story, "utf8")).toBe("heron\n");
  expect(turns(gateway)).toEqual(["finished"]);

  const launched = await caretgate("launch", name, "--model", "sim-plain", "--", ...command.slice(1), "Which model?");
  expect(launched).toContain("This is sim-plain.");
  expect(JSON.parse(await caretgate("usage", "--by", "key", "--json"))).toMatchObject([{ key: name }]);

  await caretgate("disconnect", name);
  // The client may have added to its file, as Codex does for a folder that it has worked in.
  for (const [file, text] of Object.entries(files)) {
    const now = readFileSync(join(HOME, file), "utf8");
    expect(now.slice(0, text.length)).toBe(text);
    expect(now).not.toMatch(/caretgate"|127\.0\.0\.1/);
  }
});

test("Gemini CLI is launched and resumed without a change to its settings", async () => {
  const { command, files, env } = gemini.plain;
  const gateway = await serveScript((run) => run.text(run.shown.includes("heron") ? "A heron." : "No idea."));
  const HOME = workspaceWith(files);
  const launch = [process.execPath, BIN, "launch", "gemini", "--port", new URL(gateway.baseUrl).port, "--"];
  const ask = client([...launch, ...command.slice(1)], workspaceWith({}), {
    HOME,
    CARETGATE_API_KEY: gateway.apiKey,
    ...env,
  });
  await ask("Remember the heron");
  expect(await ask(...gemini.resume, "Which bird?")).toContain("A heron.");
  expect(readFileSync(join(HOME, ".gemini/settings.json"), "utf8")).toBe(files[".gemini/settings.json"]);
});
