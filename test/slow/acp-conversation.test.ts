import { describe, expect, test } from "vitest";
import { API_KEY, finish, nextCalls, result, resumeFrom, tool, useRig, user } from "../backends/rig.ts";
import { expectGone, PATIENTLY, watchedBackend } from "../support/acp-agent/watch.ts";
import { acpBackend } from "../support/acp-agent.ts";

const rig = useRig(({ simulator, apiKey }) => acpBackend(simulator, { apiKey, maxProcesses: 1 }));
const watched = (options = {}) => watchedBackend(rig.simulator, { apiKey: API_KEY, ...options });
const tools = [tool("a")];
const echo = async (run) => run.text((await run.call([{ name: "a" }]))[0].text);

/** Plays turns of one conversation, and so on one process. */
function conversation(backend = rig.backend) {
  let resume: unknown;
  return async (script, request = {}) => {
    const played = await rig.play(script, { backend, resume, ...request });
    resume = played.ending.checkpoint && resumeFrom(played.ending.checkpoint);
    return played;
  };
}

describe("a conversation", () => {
  test("applies each turn's model, and puts back a parameter that an earlier turn set", async () => {
    const turn = conversation();
    const modelOf = async (choice) => (await turn((run) => run.text("Yes."), choice)).seen.model;
    expect(await modelOf({ model: "sim-effort", effort: "max" })).toMatchObject({ parameters: { effort: "max" } });
    expect(await modelOf({ model: "sim-thinker" })).toMatchObject({ id: "sim-thinker", parameters: { fast: "false" } });
    expect(await modelOf({ model: "sim-effort" })).toMatchObject({ id: "sim-effort", parameters: { effort: "low" } });
  });

  test("is lost to a run with other tools, and still there for one with the same", async () => {
    const resume = resumeFrom((await rig.play((run) => run.text("One."))).ending.checkpoint);
    expect((await rig.play(echo, { resume, tools })).ending.error.code).toBe("conversation_lost");
    expect((await rig.play((run) => run.text(run.shown), { resume })).text).toBe("Hello\nOne.\nHello");
  });

  test("never runs a user's text as a command", async () => {
    const turn = conversation();
    for (const text of ["/shell ls", " \n/shell ls"]) {
      const played = await turn((run) => run.text("The model."), { messages: [user(text)] });
      expect([played.text, played.seen.prompt.text]).toEqual(["The model.", expect.stringContaining(text)]);
    }
  });

  test("keeps an answer that quotes a failure, and fails on a real one", async () => {
    const turn = conversation();
    const words = "\n\nError: RetriableError: [unavailable] Error";
    for (const chunks of [[`It said:${words}`], [words, " is what it said."], words.split(/(?=:)/)]) {
      const { text, ending } = await turn((run) => Promise.all(chunks.map((chunk) => run.text(chunk))));
      expect([text, ending.type]).toEqual([chunks.join(""), "completed"]);
    }
    const { text, ending } = await turn((run) => Promise.all([run.text("Half"), run.text(words)]));
    expect([text, ending.error.code]).toEqual(["Half", "unavailable"]);
  });
});

describe("the agent", () => {
  test("gets an empty folder and none of the gateway's secrets, and leaves nothing after a cancel", async () => {
    const env = { CARETGATE_API_KEY: "gateway-secret", GITHUB_TOKEN: "other-secret" };
    const { backend, noted } = await watched({ env });
    rig.simulator.script = echo;
    const run = rig.start({ backend, tools });
    await nextCalls(run);
    const agent = noted("started").at(-1);
    expect(agent.started).toMatchObject({ files: [], env: { HOME: process.env.HOME, CURSOR_API_KEY: API_KEY } });
    expect(JSON.stringify(agent)).not.toContain("-secret");

    const { url } = noted("opened").at(-1).opened.server;
    expect((await fetch(url, { method: "POST", headers: { authorization: "Bearer wrong" } })).status).toBe(401);
    expect((await finish(rig.start({ backend }))).ending).toMatchObject({ error: { code: "busy" }, accepted: false });
    run.cancel();
    await expectGone(agent);
  });

  test("may use the client's tools, once at a time, and of its own only the searches that nothing stops", async () => {
    const { backend, noted } = await watched();
    const ran = [];
    const script = async (run) => {
      for (const kind of ["shell", "read", "write", "delete", "fetch", "grep"]) {
        if (!(await run.builtin(kind)).refused) ran.push(kind);
      }
      await run.query("askQuestion");
      await run.query("createPlan");
      await echo(run);
    };
    const { all, text } = await rig.play(script, { backend, tools });
    expect([ran, text]).toEqual([["grep"], "Did a."]);
    expect(all("refusal").map(({ tool }) => tool)).toEqual(["shell", "read", "edit", "delete", "fetch"]);
    expect(noted("optionId").map(({ optionId }) => optionId)).toEqual(["reject-once", "reject-once", "allow-once"]);
    expect(noted("reply").map(({ reply }) => reply.outcome.outcome)).toEqual(["skipped", "rejected"]);
  });

  test("is refused another provider's tool whose title names ours", async () => {
    const { backend } = await watched({ quirks: { provider: "other" } });
    const { all, text } = await rig.play(echo, { backend, tools });
    expect([all("call"), text]).toEqual([[], "User rejected"]);
  });

  test("reaches the tools over stdio, with the token off the command line", async () => {
    const { backend, noted } = await watched({ quirks: { stdioOnly: true } });
    expect((await rig.play(echo, { backend, tools })).text).toBe("Did a.");
    const { args, env } = noted("opened").at(-1).opened.server;
    expect(args.join(" ")).not.toContain(env[0].value.split(" ")[1]);
  });

  test("fails the run before any output if it never lists the tools", async () => {
    const { backend } = await watched({ quirks: { lists: "never" }, timing: { listMs: 10 } });
    const { events } = await rig.play((run) => run.text("I have no tools."), { backend, tools });
    expect(events).toMatchObject([{ error: { retryable: false, message: expect.stringContaining("agent update") } }]);
  });

  test("fails only requests if it is missing, with the remedy", async () => {
    const { backend } = await watched({ env: { CURSOR_AGENT_BIN: "./no-such-agent" } });
    const { ending } = await finish(rig.start({ backend }));
    for (const error of [ending.error, await backend.models().catch((error) => error)]) {
      expect(error.message).toMatch(/no-such-agent.*Install it.*CURSOR_AGENT_BIN/);
    }
  });

  test("waits out a slow tool, which is asked for once, and its remarks meanwhile are dropped", async () => {
    const { backend, noted } = await watched({ timing: { holdMs: 300 } });
    rig.simulator.script = echo;
    const run = rig.start({ backend, tools });
    const [call] = await nextCalls(run);
    await expect.poll(() => noted("repeated").length, PATIENTLY).toBeGreaterThan(1);
    run.answer(call.id, result("At last."));
    const { text, all } = await finish(run);
    expect([text, all("call")]).toEqual(["At last.", []]);
  });
});
