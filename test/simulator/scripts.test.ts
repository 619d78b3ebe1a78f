import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sdkOnSimulator, tool } from "./sdk.ts";

const { sim, sdk, cwd, createAgent, turn } = await sdkOnSimulator();
const echo = { local: { customTools: { echo: tool(({ n }) => `echo ${n}`) } } };

test("the browser sign-in gives a key that works, and other keys do not", async () => {
  const { apiKey, email } = await sdk.Cursor.auth.login({
    websiteUrl: sim.url,
    store: null,
    openBrowser: async (url) => void (await fetch(url)),
  });
  expect(email).toBe("simulated@example.com");
  const models = await sdk.Cursor.models.list({ apiKey });
  expect(models.map(({ id }) => id)).toEqual(sim.models.map(({ id }) => id));
  await expect(sdk.Cursor.models.list({ apiKey: "bad-key" })).rejects.toThrow(sdk.AuthenticationError);
});

test("a parameter that is left out takes its first value, and the window follows the context", async () => {
  const { run } = await turn(() => {}, { model: { id: "claude-opus-4-6" } });
  expect([run.variant, run.window]).toEqual([{ thinking: "false", context: "200k", effort: "low" }, 200_000]);
  const large = await turn(() => {}, { model: { id: "claude-opus-4-6", params: [{ id: "context", value: "1m" }] } });
  expect(large.run.window).toBe(1_000_000);
});

test("the model, its parameters and the rules are shown", async () => {
  const params = [
    { id: "effort", value: "max" },
    { id: "context", value: "1m" },
  ];
  const local = { fs: sdk.tempFs({ "/AGENTS.md": "Be brief." }), settingSources: ["project"] };
  const { run } = await turn(() => {}, { model: { id: "sim-effort", params }, local });
  expect(run.model).toEqual({ id: "sim-effort", parameters: { effort: "max", context: "1m" }, maxMode: true });
  expect(run.rules).toEqual(["Be brief."]);
  expect((await turn(() => {}, { model: { id: "auto" } })).run.model.id).toBe("default");
});

test("each model call reports its usage, and the turn their sum", async () => {
  const { of } = await turn(async (run) => {
    run.usage = { input: 1000, output: 10, cacheRead: 900 };
    await run.lookup();
    await run.call([{ name: "echo" }], { usage: { input: 5, output: 1 } });
    run.text("Done");
  }, echo);
  expect(of("model-call-completed").map(({ usage }) => usage.inputTokens)).toEqual([1000, 5, 1000]);
  expect(of("turn-ended")).toMatchObject([{ usage: { inputTokens: 2005, outputTokens: 21, cacheReadTokens: 1800 } }]);
});

test("usage is estimated by default, and a checkpoint may trail the turn", async () => {
  const agent = await createAgent();
  const script = (run) => {
    run.reportsStepUsage = false;
    run.checkpointTrails = true;
    run.text("y".repeat(40));
  };
  const { of } = await turn(script, { agent, message: "x".repeat(400) });
  expect(of("model-call-completed")).toEqual([]);
  expect(of("turn-ended")).toMatchObject([{ usage: { inputTokens: 100, outputTokens: 10 } }]);
  expect((await turn(() => {}, { agent })).run.shown).toContain("y".repeat(40));
});

test("a count may come first, be wrong or never come, and a repeated id is one call", async () => {
  const { updates, run } = await turn(async (run) => {
    await run.call([{ name: "echo", args: { n: 1 } }], { count: 3, countFirst: true });
    const twice = { name: "echo", args: { n: 2 }, id: "same" };
    await run.call([twice, twice], { count: "none" });
  }, echo);
  const seen = updates.filter(({ type }) => type === "tool-requests-listed" || type === "tool-call-started");
  expect(seen.map(({ callCount }) => callCount ?? "call")).toEqual([3, "call", "call", "call"]);
  expect(run.shown).toBe('Hello\necho {"n":1}\necho 1\necho {"n":2}\necho 2');
});

test("a steer is delivered, and takes its place after the open call's result", async () => {
  const called = Promise.withResolvers();
  const answer = Promise.withResolvers();
  const wait = tool(() => {
    called.resolve();
    return answer.promise;
  });
  sim.script = (run) => run.call([{ name: "wait" }]);
  const sent = await (await createAgent({ local: { customTools: { wait } } })).send("Hello");
  await called.promise;
  expect(await sent.steer("Also this")).toBe("complete_delivered");
  answer.resolve("Waited");
  await sent.wait();
  expect(sim.runs[0].steers).toEqual(["Also this"]);
  expect(sim.runs[0].history.map(({ text }) => text)).toEqual(["Hello", "", "Waited", "Also this"]);
});

test("built-in tools really run in the workspace, and are displayed", async () => {
  const path = join(cwd, "note.txt");
  writeFileSync(join(cwd, "kept.txt"), "needle\n");
  const done = (text) => ({ refused: false, text: expect.stringContaining(text) });
  const { of } = await turn(async (run) => {
    expect(await run.builtin("write", { path, text: "written" })).toEqual(done(""));
    expect(await run.builtin("read", { path })).toEqual(done("written"));
    expect(await run.builtin("ls", { path: cwd })).toEqual(done("note.txt"));
    expect(await run.builtin("grep", { pattern: "needle", path: cwd })).toEqual(done("kept.txt:1:needle"));
    expect(await run.builtin("shell", { command: "echo one; false" })).toEqual(done("one"));
    expect(await run.builtin("shellStream", { command: "echo two" })).toEqual(done("two"));
    expect(await run.builtin("backgroundShell", { command: "true" })).toMatchObject({
      file: expect.stringMatching(/terminals.\d+\.txt$/),
    });
    const { file } = await run.builtin("shellStream", { command: "seq 10000" });
    expect(await run.builtin("read", { path: file })).toEqual(done("9999\n10000"));
    expect(await run.builtin("fetch", { url: `${sim.url}/loginDeepControl` })).toEqual(done("signed in"));
    expect(await run.builtin("delete", { path })).toEqual(done(""));
    expect(await run.builtin("read", { path })).toMatchObject({ refused: true });
  });
  expect(existsSync(path)).toBe(false);
  const displayed = of("tool-call-completed").map(({ toolCall }) => toolCall.type);
  expect(displayed).toEqual(expect.arrayContaining(["edit", "read", "ls", "grep", "shell", "delete"]));
});

test("a refused shell, an unknown exec, queries and an unknown update leave the turn going", async () => {
  const script = async (run) => {
    expect(await run.builtin("shell", { command: "echo no" })).toMatchObject({ refused: true });
    expect(await run.builtin("unknown")).toMatchObject({ refused: true });
    expect(await run.query("webSearch")).toMatchObject({ refused: false });
    expect(await run.query("askQuestion")).toMatchObject({ refused: true });
    run.unknownUpdate();
    run.progress();
    run.text("Still here");
  };
  const { result, of } = await turn(script, { local: { fs: sdk.emptyFs() } });
  expect(result.result).toBe("Still here");
  expect(of("token-delta")).toHaveLength(1);
});

test("a script's own exception fails the run, and is kept", async () => {
  const mistake = new Error("Expected something else");
  await expect(turn(() => Promise.reject(mistake))).rejects.toBe(mistake);
  expect(sim.runs[0].state).toBe("failed");
});
