import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BACKENDS } from "../support/backends.ts";
import { serveScript } from "../support/command.ts";
import { claude } from "./claude.ts";
import { turns, workspaceWith } from "./client.ts";
import { codex } from "./codex.ts";
import { gemini } from "./gemini.ts";
import { opencode } from "./opencode.ts";

const BLANK = "Once there was a BLANK.";

test.for([
  ["Codex", codex, {}],
  ["Codex on direct", codex, {}, "direct"],
  ["Codex on acp", codex, {}, "acp"],
  ["Claude Code", claude, {}],
  ["Gemini CLI", gemini, {}],
  ["opencode on Chat Completions", opencode, {}],
  ["opencode on Responses", opencode, { npm: "@ai-sdk/openai" }],
  ["opencode on Messages", opencode, { npm: "@ai-sdk/anthropic" }],
])(
  "%s reads, makes two calls at once, edits and resumes, on one run a turn",
  async ([, driver, options, backend = "sdk"]) => {
    const workspace = workspaceWith({
      "task.txt": "Fill in the colour and the animal.\n",
      "colour.txt": "value=silver\n",
      "animal.txt": "value=heron\n",
      "story.txt": `${BLANK}\n`,
    });
    const story = join(workspace, "story.txt");
    const read = (file) => driver.read(join(workspace, file));

    const gateway = await serveScript(async (run) => {
      if (run.tools.length === 0) return run.text("A story");
      const { shown } = run;
      if (shown.includes("Which animal")) return run.text(`It was a ${/Wrote: \w+ (\w+)/.exec(shown)[1]}.`);

      run.think("The task comes first.");
      run.text("Reading the task.\n");
      const [task] = await run.call([read("task.txt")]);
      expect(task.text).toContain("Fill in the colour and the animal.");
      const results = await run.call([read("colour.txt"), read("animal.txt")]);
      const words = results.map(({ text }) => /value=(\w+)/.exec(text)[1]).join(" ");
      await run.call([read("story.txt")]);
      await run.call([driver.edit(story, BLANK, BLANK.replace("BLANK", words))]);
      await run.text(`Wrote: ${words}.`);
    }, BACKENDS[backend]);
    const ask = driver(gateway, workspace, options);

    expect(await ask("Do task.txt")).toContain("Wrote: silver heron.");
    expect(turns(gateway)).toEqual(["finished"]);
    expect(readFileSync(story, "utf8")).toBe("Once there was a silver heron.\n");

    expect(await ask(...driver.resume, "Which animal was it?")).toContain("It was a heron.");
    expect(turns(gateway)).toEqual(["finished", "finished"]);
    // Without a rebuild, the second turn sends nothing of the first.
    if (driver === gemini) expect(gateway.simulator.runs.at(-1).prompt.text).toBe("Which animal was it?");
  },
);
