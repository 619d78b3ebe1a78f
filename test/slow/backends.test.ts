// The built command on every backend, in every dialect.
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { BACKENDS } from "../support/backends.ts";
import { caretgate, scratchDir, serve, serveScript } from "../support/command.ts";
import { DIALECTS, result, speak, TOOLS, user } from "../support/dialects.ts";
import { until } from "../support/gateway.ts";

const options = { tools: TOOLS, system: "Be brief." };

function clientOf({ baseUrl }, dialect) {
  const shared = { apiKey: "gateway-key", maxRetries: 0 };
  const openai = new OpenAI({ ...shared, baseURL: baseUrl });
  return speak({ openai, anthropic: new Anthropic({ ...shared, baseURL: new URL(baseUrl).origin }) }, dialect);
}

async function script(run) {
  const { text } = run.prompt;
  if (text.includes("Hang")) return run.stall();
  if (/Look up \w+/.test(text) && !text.includes("rain")) {
    for (let round = 0; round < 2; round++) await run.call(["a", "b"].map((q) => ({ name: "lookup", args: { q } })));
  }
  run.text("Done.");
}

test.for(Object.keys(BACKENDS))("%s: tool loops, follow-ups, a cancel and a restart", async (backend) => {
  const data = { CARETGATE_DATA_DIR: scratchDir() };
  const first = await serveScript(script, (simulator) => ({ ...data, ...BACKENDS[backend](simulator) }));
  const { simulator } = first;

  const histories = [];
  for (const dialect of DIALECTS) {
    const history = [user(`Look up ${dialect.name}`)];
    const next = async () => history[history.push(await clientOf(first, dialect).ask(history, options)) - 1];
    for (let reply = await next(); reply.calls.length > 0; reply = await next()) {
      history.push(...reply.calls.map((call) => result(call, "rain")));
    }
    history.push(user("Thanks"));
    await next();
    expect(history.flatMap(({ way, calls }) => (way ? `${way} ${calls.length}` : []))).toEqual([
      "new 2",
      "live 2",
      "live 0",
      "checkpoint 0",
    ]);
    histories.push(history);
  }
  expect(simulator.runs.map(({ state }) => state)).toEqual(Array(2 * DIALECTS.length).fill("finished"));

  const leave = new AbortController();
  const openai = new OpenAI({ baseURL: first.baseUrl, apiKey: first.apiKey });
  const hanging = openai.responses.create({ model: "auto", input: "Hang", stream: true }, { signal: leave.signal });
  await until(() => expect(simulator.openRuns).toBe(1));
  leave.abort();
  await expect(hanging).rejects.toThrow("abort");
  await until(() => expect(simulator.runs.at(-1).state).toBe("cancelled"));

  const opening = [user("Look up more")];
  const parked = await clientOf(first, DIALECTS[0]).ask(opening, options);
  first.child.kill();
  const { exitCode, stderr } = await first.child;
  expect([exitCode, /unofficial.*terms may forbid.*at risk/.test(stderr)]).toEqual([0, backend === "direct"]);
  await until(() => expect(simulator.openRuns).toBe(0));

  const { ask } = clientOf(await serve([], first.env), DIALECTS[0]);
  // An acp checkpoint is a process, and ends with the gateway.
  const expected = backend === "acp" ? "rebuilt: checkpoint_lost" : "checkpoint";
  expect((await ask([...histories[0], user("Again")], options)).way).toBe(expected);
  expect(simulator.runs.at(-1).shown).toMatch(/Look up chat.*rain.*Thanks.*Again/s);
  const answer = await ask([...opening, parked, ...parked.calls.map((call) => result(call, "rain"))], options);
  expect(answer).toMatchObject({ way: "rebuilt: run_gone", text: "Done." });
});

test.for([
  ["sdk", /has not enabled customSystemPrompt for the account of owner/g, [true, false, false]],
  ["direct", /has not enabled customSystemPrompt for the account of owner/g, [true, false, false]],
  ["acp", /customSystemPrompt has no effect/g, [false, false]],
])(
  "%s: without a custom system prompt requests still work, and the log says so once",
  async ([backend, warning, tried]) => {
    const gateway = await serveScript(script, (simulator) => ({
      ...BACKENDS[backend](simulator),
      CARETGATE_CUSTOM_SYSTEM_PROMPT: "true",
    }));
    const { ask } = clientOf(gateway, DIALECTS[0]);
    for (const text of ["One", "Two"]) expect((await ask([user(text)], options)).text).toBe("Done.");
    const { runs } = gateway.simulator;
    expect(runs.map(({ systemPrompt }) => systemPrompt === "Be brief.")).toEqual(tried);
    expect(runs.at(-1).rules + runs.at(-1).shown).toContain("Be brief.");
    gateway.child.kill();
    expect((await gateway.child).stderr.match(warning)).toHaveLength(1);
  },
);

test("acp refuses to start with a teamId, which it could not pass on", async () => {
  const env = { ...BACKENDS.acp({ url: process.env.CURSOR_BACKEND_URL }), CARETGATE_TEAM_ID: "42" };
  const { exitCode, stderr } = await caretgate(["serve", "--port", "0"], env);
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining("Unset teamId")]);
});
