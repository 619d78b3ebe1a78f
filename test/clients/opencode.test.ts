import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { serveScript } from "../support/command.ts";
import { client, workspaceWith } from "./client.ts";

function opencode({ baseUrl, apiKey }, workspace) {
  const caretgate = {
    npm: "@ai-sdk/openai-compatible",
    options: { baseURL: baseUrl, apiKey },
    models: { auto: { limit: { context: 200_000, output: 32_000 } } },
  };
  const run = client("opencode", workspace, {
    OPENCODE_CONFIG_CONTENT: JSON.stringify({ autoupdate: false, provider: { caretgate } }),
    OPENCODE_DISABLE_MODELS_FETCH: "1",
    OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
  });
  return (...args) => run("run", "--pure", "--model", "caretgate/auto", ...args);
}

test("opencode reads a file, makes two calls at once, edits a file and answers a follow-up", async () => {
  const workspace = workspaceWith({
    "task.txt": "Fill in the colour and the animal.\n",
    "colour.txt": "value=silver\n",
    "animal.txt": "value=heron\n",
    "story.txt": "Once there was a BLANK.\n",
  });
  const read = (file) => ({ name: "read", args: { filePath: join(workspace, file) } });

  const gateway = await serveScript(async (run) => {
    // opencode asks for a session title on the side, without tools.
    if (run.tools.length === 0) return run.text("A story");
    const { shown } = run;
    if (shown.includes("Which animal")) return run.text(`It was a ${/Wrote: \w+ (\w+)/.exec(shown)[1]}.`);

    const [task] = await run.call([read("task.txt")]);
    expect(task.text).toContain("Fill in the colour and the animal.");
    const results = await run.call([read("colour.txt"), read("animal.txt")]);
    const newString = results.map(({ text }) => /value=(\w+)/.exec(text)[1]).join(" ");
    await run.call([{ name: "edit", args: { ...read("story.txt").args, oldString: "BLANK", newString } }]);
    await run.text(`Wrote: ${newString}.`);
  });
  const ask = opencode(gateway, workspace);
  const turns = () => gateway.simulator.runs.filter((run) => run.tools.length > 0).map((run) => run.error ?? run.state);

  const events = (await ask("--format", "json", "Do task.txt")).split("\n").map((line) => JSON.parse(line));
  expect(turns()).toEqual(["finished"]);
  expect(readFileSync(join(workspace, "story.txt"), "utf8")).toBe("Once there was a silver heron.\n");
  const steps = Map.groupBy(
    events.filter(({ type }) => type === "tool_use"),
    ({ part }) => part.messageID,
  );
  expect([...steps.values()].map((calls) => calls.map(({ part }) => part.tool))).toEqual([
    ["read"],
    ["read", "read"],
    ["edit"],
  ]);

  expect(await ask("--continue", "Which animal was it?")).toContain("It was a heron.");
  expect(turns()).toEqual(["finished", "finished"]);
});
