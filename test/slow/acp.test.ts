import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { API_KEY, finish, nextCalls, result, resumeFrom, tool, useRig } from "../backends/rig.ts";
import { agentLog, expectGone, isRunning, PATIENTLY, watchedBackend } from "../support/acp-agent/watch.ts";
import { acpBackend, acpEnv } from "../support/acp-agent.ts";
import { caretgate, serve } from "../support/command.ts";

const rig = useRig(({ simulator, apiKey }) => acpBackend(simulator, { apiKey, maxProcesses: 1 }));
const watched = (options = {}) => watchedBackend(rig.simulator, { apiKey: API_KEY, ...options });
const tools = [tool("a")];
const reply = (run) => run.text("Yes.");
const echo = async (run) => run.text((await run.call([{ name: "a" }]))[0].text);
const next = ({ ending }) => resumeFrom(ending.checkpoint);

test("a model that is listed without its parameters still gets the request's thinking and effort", async () => {
  const { backend } = await watched({ quirks: { listsBare: true } });
  const model = (await backend.models()).find(({ id }) => id === "claude-opus-4-6");
  expect(model.parameters).toEqual([]);
  const choice = { model, parameters: {}, request: { parameters: {}, thinking: "off", effort: "low" } };
  const { seen } = await rig.play(reply, { backend, choice });
  expect(seen.variant).toEqual({ thinking: "false", context: "200k", effort: "low" });
});

describe("processes", () => {
  test("a new conversation finds a session open with the last one's tools, even after an aside", async () => {
    const { backend, noted } = await watched({ maxProcesses: 8 });
    await rig.play(echo, { backend, tools });
    const withTools = () => noted("opened").filter(({ opened }) => opened.tools.length > 0);
    await expect.poll(withTools, PATIENTLY).toHaveLength(2);
    const spare = withTools()[1];
    await rig.play(reply, { backend });
    expect((await rig.play(echo, { backend, tools })).text).toBe("Did a.");
    expect(noted("prompted").at(-1).pid).toBe(spare.pid);
  });

  test("at the cap the longest idle one ends", async () => {
    const { backend, noted } = await watched({ maxProcesses: 2 });
    const [first, second] = [await rig.play(reply, { backend }), await rig.play(reply, { backend })];
    const again = await rig.play(reply, { backend, resume: next(first) });
    await rig.play(reply, { backend });
    expect(noted("started").filter(({ pid }) => isRunning(pid))).toHaveLength(2);
    expect((await rig.play(reply, { backend, resume: next(second) })).ending.error.code).toBe("conversation_lost");
    expect((await rig.play(reply, { backend, resume: next(again) })).text).toBe("Yes.");
  });

  test("an idle one expires, even if it ignores SIGTERM, and its conversation is lost", async () => {
    const { backend, noted } = await watched({ idleMs: 20, quirks: { ignoresSigterm: true } });
    const resume = next(await rig.play(reply, { backend }));
    await expectGone(noted("started")[0]);
    expect((await rig.play(reply, { backend, resume })).ending.error.code).toBe("conversation_lost");
  });

  test("one that dies fails its run, and the next run works", async () => {
    const { backend, noted } = await watched();
    rig.simulator.script = echo;
    const run = rig.start({ backend, tools });
    await nextCalls(run);
    const agent = noted("started").at(-1);
    process.kill(agent.pid, "SIGKILL");
    expect((await finish(run)).ending.error).toMatchObject({
      code: "unavailable",
      message: expect.stringContaining("SIGKILL"),
    });
    await expectGone(agent);
    expect((await rig.play(reply, { backend })).text).toBe("Yes.");
  });

  test.each([
    [false, ["--disable-auto-update", "acp"]],
    [true, ["acp"]],
  ])("one that is old (%s) is started with %j", async (old, args) => {
    const { backend, noted } = await watched({ quirks: { old } });
    await backend.models();
    expect(noted("started").map(({ started }) => started.args)).toEqual([args]);
  });

  test("one that never opens its session times out", async () => {
    const { backend } = await watched({ quirks: { hangs: true }, timing: { startMs: 1000 } });
    expect((await rig.play(reply, { backend })).ending).toMatchObject({ error: { code: "timeout" }, accepted: false });
  });

  test("one whose session fails at the first try, and which lists the tools late, works", async () => {
    const { backend } = await watched({ quirks: { failsOnce: true, lists: "late" }, timing: { listMs: 10 } });
    expect((await rig.play(echo, { backend, tools })).text).toBe("Did a.");
  });
});

describe("a slow tool", () => {
  test.each([
    ["HTTP", { timeoutMs: 2000 }, 45_000],
    ["stdio", { timeoutMs: 2000, stdioOnly: true }, 45_000],
    ["HTTP, without cancelling", { timeoutMs: 2000, neverCancels: true }, 3000],
  ])("is asked for once by an agent that silently repeats calls over %s", async (_, quirks, holdMs) => {
    const { backend, noted } = await watched({ quirks, timing: { holdMs, quietMs: 250 } });
    rig.simulator.script = async (run) => {
      const results = await run.call([{ name: "a" }, { name: "a" }]);
      run.text(
        results
          .map(({ text }) => text)
          .sort()
          .join(),
      );
    };
    const run = rig.start({ backend, tools });
    const calls = await nextCalls(run, 2);
    await expect.poll(() => noted("timedOut").length, PATIENTLY).toBeGreaterThanOrEqual(2);
    for (const [index, { id }] of calls.entries()) run.answer(id, result(`r${index}`));
    const { text, all } = await finish(run);
    expect([text, all("call")]).toEqual(["r0,r1", []]);
  });

  test("gives its result in a further prompt if the model has stopped waiting", async () => {
    const { backend } = await watched({ timing: { holdMs: 20 } });
    rig.simulator.script = (run) => (run.resumed ? run.text(/Late\./.exec(run.prompt.text)[0]) : echo(run));
    const run = rig.start({ backend, tools });
    const [call] = await nextCalls(run);
    await rig.simulator.runs[0].closed;
    run.answer(call.id, result("Late."));
    expect(await finish(run)).toMatchObject({ text: "Late.", ending: { type: "completed" } });
  });
});

describe("the command", () => {
  const env = (log) => ({ ...acpEnv(rig.simulator, { log }), CURSOR_API_KEY: API_KEY });

  test("leaves nothing at a shutdown", async () => {
    const { log, noted } = agentLog();
    const { child } = await serve([], env(log));
    await expect.poll(() => noted("opened"), PATIENTLY).toHaveLength(1);
    child.kill();
    expect((await child).exitCode).toBe(0);
    await expectGone(noted("started")[0]);
  });

  test("leaves no agent when it is killed, and its next start removes the folder", async () => {
    const { log, noted } = agentLog();
    const { child } = await serve([], env(log));
    await expect.poll(() => noted("opened"), PATIENTLY).toHaveLength(1);
    const [agent] = noted("started");
    child.kill("SIGKILL");
    await child;
    await expect.poll(() => isRunning(agent.pid), PATIENTLY).toBe(false);
    expect((await caretgate(["models"], env(log))).stdout).toMatch(/sim-thinker.*reasoning=low\|medium\|high/);
    expect(noted("started").filter(({ started }) => existsSync(started.cwd))).toEqual([]);
  });

  test("needs no key of its own, and says how to sign in", async () => {
    const { stderr } = await caretgate(["models"], acpEnv(rig.simulator));
    expect(stderr).toMatch(/^caretgate: Cursor's CLI is not signed in.*agent login.*$/);
  });

  test("refuses the demo", async () => {
    const { stderr, exitCode } = await caretgate(["serve", "--demo", "--backend", "acp"]);
    expect([exitCode, stderr]).toEqual([1, expect.stringMatching(/^caretgate: The demo cannot use the acp.*$/)]);
  });

  test("warns in one line that the direct backend is unofficial", async () => {
    const { stdout, stderr } = await caretgate(["models", "--demo", "--backend", "direct"]);
    expect(stderr).toMatch(/^caretgate: .*unofficial.*terms.*account at risk\.$/);
    expect(stdout).toContain("sim-plain");
  });
});
