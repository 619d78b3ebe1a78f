import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { caretgate, scratchDir, serve, serveScript } from "../support/command.ts";
import { DIALECTS, result, speak, TOOLS, user } from "../support/dialects.ts";

test("a conversation outlives kill -9, and `usage` shows what it cost", async () => {
  const env = { CARETGATE_DATA_DIR: scratchDir(), CURSOR_API_KEY: "cursor-key", CARETGATE_API_KEY: "gateway-key" };
  const first = await serveScript(async (run) => {
    run.usage = { input: 1000, output: 10 };
    if (run.prompt.text === "Look it up") await run.call([{ name: "lookup", args: { q: "paris" } }]);
    run.text("Done.");
  }, env);
  const askAt = ({ baseUrl }, history) =>
    speak({ openai: new OpenAI({ baseURL: baseUrl, apiKey: first.apiKey }) }, DIALECTS[0]).ask(history, {
      tools: TOOLS,
    });

  const history = [user("Hello"), await askAt(first, [user("Hello")]), user("Look it up")];
  const { way, ...parked } = await askAt(first, history);
  first.child.kill("SIGKILL");
  await first.child;

  const second = await serve([], { ...env, CURSOR_BACKEND_URL: first.simulator.url });
  const answer = await askAt(second, [...history, parked, result(parked.calls[0], "rain")]);
  expect([way, answer.way]).toEqual(["checkpoint", "rebuilt: run_gone"]);
  expect(first.simulator.runs.at(-1).shown).toMatch(/Hello.*Done.*Look it up.*paris.*rain/s);

  const [json, table, wrong] = await Promise.all(
    [["--json"], ["--since", "1h"], ["--since", "soon"]].map((flags) => caretgate(["usage", ...flags], env)),
  );
  const [day] = JSON.parse(json.stdout);
  expect(day).toMatchObject({ model: "sim-plain", requests: 3, new: 1, checkpoint: 1, rebuilt: 1 });
  expect(day.inputTokens + day.outputTokens - day.estimatedTokens).toBe(2020);
  expect(table.stdout).toMatch(new RegExp(`${day.day} +sim-plain +3 +1 `));
  expect([json.stderr, wrong.exitCode, wrong.stderr]).toEqual([
    "",
    1,
    expect.stringMatching(/^caretgate: --since must/),
  ]);

  second.child.kill();
  expect((await second.child).stderr).not.toContain("Look it up");
  const files = readdirSync(env.CARETGATE_DATA_DIR, { recursive: true })
    .map((name) => join(env.CARETGATE_DATA_DIR, name))
    .filter((file) => statSync(file).isFile() && readFileSync(file).includes("Look it up"));
  expect(files).toEqual([join(env.CARETGATE_DATA_DIR, "caretgate.db")]);
});
