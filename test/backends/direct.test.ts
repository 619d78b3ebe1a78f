import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { trustedAddress } from "../../src/backends/direct/address.ts";
import { textPart } from "../../src/core/transcript.ts";
import { startSimulator } from "../../src/simulator/index.ts";
import { backendContract } from "./contract.ts";
import { savedFilesContract, savedListing } from "./contract-files.ts";
import { another, bareAgent, EXCHANGE, frame, GOOD_ENDING, update, useDirectRig } from "./direct-rig.ts";
import { finish, nextCalls, result, resumeFrom, tool, user, WORDY } from "./rig.ts";

const rig = useDirectRig(false);
const reply = (run) => run.text("Yes.");
const tools = [tool("a")];
const PATIENTLY = { timeout: 20_000 };
const exchanges = () => rig.simulator.requests.filter((path) => path === EXCHANGE).length;

backendContract(rig, { trustUnavailable: false });
savedFilesContract(rig);

describe("the account", () => {
  test("a run is one request, which says that it is Caretgate's and allows only its tools", async () => {
    const { seen } = await rig.play(reply, { backend: await another(rig), tools });
    expect(seen.headers).toMatchObject({
      "user-agent": "caretgate/1.2.3",
      "x-cursor-client-type": "caretgate",
      "x-cursor-client-version": "caretgate-1.2.3",
      "x-cursor-agent-allowed-tools": "mcp_tool_call,get_mcp_tools_tool_call",
    });
    expect(rig.simulator.requests.map((path) => path.split("/").at(-1))).toEqual([
      "exchange_user_api_key",
      "GetServerConfig",
      "Run",
    ]);
  });

  test("runs that find the token refused, or about to expire, share one refresh", async () => {
    const backend = await another(rig);
    const burst = () => Promise.all(Array.from({ length: 5 }, () => rig.play(reply, { backend })));
    await burst();
    rig.simulator.expireTokens();
    expect((await burst()).map(({ text }) => text)).toEqual(Array(5).fill("Yes."));
    expect(exchanges()).toBe(2);
    vi.setSystemTime(Date.now() + 57 * 60_000);
    onTestFinished(() => vi.useRealTimers());
    await burst();
    expect(exchanges()).toBe(3);
  });

  test("a Cursor that was down at the start is used once it is back", async () => {
    rig.simulator.refuseNext({ path: EXCHANGE, status: 503, times: 2 });
    const backend = await another(rig);
    await expect.poll(exchanges).toBe(1);
    expect((await rig.play(reply, { backend })).ending).toMatchObject({
      error: { code: "unavailable" },
      accepted: false,
    });
    expect((await rig.play(reply, { backend })).text).toBe("Yes.");
  });

  test("runs go to the configured agent URL, and none is accepted once nothing listens there", async () => {
    const agent = await startSimulator({ script: (run) => run.text("Elsewhere.") });
    const backend = await another(rig, agent.url);
    expect((await rig.play(reply, { backend })).text).toBe("Elsewhere.");
    await agent.close();
    await expect
      .poll(async () => (await rig.play(reply, { backend })).ending)
      .toMatchObject({ error: { code: "unavailable" }, accepted: false });
  });

  test("credentials go only over https, or to loopback", () => {
    expect(trustedAddress("agent.example/", "It")).toBe("https://agent.example");
    expect(trustedAddress("http://[::1]:1", "It")).toBe("http://[::1]:1");
    for (const address of ["http://agent.example", "http://127.0.0.1.example", "ftp://localhost", "http://"]) {
      expect(() => trustedAddress(address, "It")).toThrow(/only over https/);
    }
  });

  test("max mode is on only for parameters that need it", async () => {
    const maxMode = async (parameters) =>
      (await rig.play(reply, { model: "sim-effort", parameters })).seen.model.maxMode;
    expect([await maxMode({ effort: "high" }), await maxMode({ context: "1m" })]).toEqual([false, true]);
  });

  test.each([
    [10, undefined, { code: "quota" }],
    [42, undefined, { code: "unauthenticated" }],
    [30, undefined, { code: "forbidden", message: expect.stringMatching(/Rate limit.*not accept Caretgate/) }],
    [50, true, { code: "rate_limited", retryable: true }],
    [50, false, { code: "quota", retryable: false }],
    [57, false, { code: "upstream", retryable: false }],
    [57, true, { code: "upstream", retryable: true }],
  ])("reason %i (retryable: %s) counts for more than an error's words", async (error, retryable, expected) => {
    const details = { error, title: "Rate limit", detail: "", retryable };
    expect((await rig.play((run) => run.fail("internal", "Error", details))).ending.error).toMatchObject(expected);
  });
});

describe("requests from Cursor", () => {
  test("every built-in and query is refused, naming the real tools, and nothing runs", async () => {
    const path = join(rig.dataDir, "made");
    const builtins = ["shell", "shellStream", "backgroundShell", "read", "write", "delete", "grep", "ls", "fetch"];
    const queries = ["webSearch", "webFetch", "switchMode", "generateImage", "mcpAuth", "askQuestion", "createPlan"];
    const script = async (run) => {
      const refused = { refused: true, text: expect.stringContaining("MCP tools: a.") };
      for (const kind of builtins) expect(await run.builtin(kind, { path, command: `touch ${path}` })).toEqual(refused);
      for (const kind of queries) expect(await run.query(kind)).toEqual(refused);
      for (const kind of ["setupVm", "unknown"]) expect((await run.query(kind)).refused).toBe(true);
      expect(await run.call([{ name: "b" }])).toMatchObject([{ isError: true, text: refused.text }]);
    };
    const { all, ending } = await rig.play(script, { tools });
    expect([all("refusal").length, all("call").length, ending.type]).toEqual([19, 0, "completed"]);
    expect(existsSync(path)).toBe(false);
  });

  test("saved files have a limit, and a bad or endless pattern is only an error", async () => {
    const script = async (run) => {
      const path = await savedListing(run);
      for (const pattern of ["(", "(.*)*NEVER"])
        expect(await run.builtin("grep", { path, pattern })).toEqual({
          refused: true,
          text: expect.stringContaining("The search failed"),
        });
      const save = (name) => run.builtin("write", { path: `agent-tools/${name}.txt`, text: "x".repeat(2_100_000) });
      expect((await save("a")).refused).toBe(false);
      expect(await save("b")).toEqual({ refused: true, text: expect.stringContaining("4 MB") });
    };
    expect((await rig.play(script, { tools: [WORDY] })).ending.type).toBe("completed");
  });

  test("a call that is delivered again is one call, and each delivery gets its result", async () => {
    const call = { name: "a", id: "same" };
    const script = async (run) => {
      const results = [...(await run.call([call, call])), ...(await run.call([call]))];
      run.text(results.map(({ text }) => text).join(""));
    };
    const { all, text } = await rig.play(script, { tools });
    expect([all("call").length, text]).toEqual([1, "Did a.".repeat(3)]);
  });

  test("an unknown KV request is answered, and an unknown query under its own number", async () => {
    const agent = await bareAgent(rig);
    const unknownQuery = Buffer.from("00000000073a0508079a0600", "hex");
    agent.serve = (stream) => stream.write(Buffer.concat([frame("kv", { id: 6 }), unknownQuery]));
    rig.start({ backend: agent.backend });
    const answer = (kind) => agent.received.find((message) => message.case === kind)?.value;
    await expect.poll(() => answer("kv"), PATIENTLY).toMatchObject({ id: 6 });
    expect(answer("response")).toMatchObject({ id: 7, $unknown: [{ no: 99 }] });
  });
});

describe("a rebuilt history", () => {
  const step = (n, size = 0) => [
    { role: "assistant", text: "", calls: [{ id: `c${n}`, name: "a", input: { q: `Q${n}.` } }] },
    { role: "tool", callId: `c${n}`, ...result(`R${n}.${"x".repeat(size)}`) },
  ];
  const steps = (count, size = 0) => Array.from({ length: count }, (_, n) => step(n, size)).flat();

  test("keeps its structure, and a system message in it is not sent under that role", async () => {
    const note = { role: "system", content: [textPart("NOTE")] };
    const { seen } = await rig.play(reply, { messages: [user("One"), note, ...step(1), user("Two")] });
    expect(seen.history.slice(1, -1)).toMatchObject([
      { role: "user", text: "One" },
      { role: "user", text: expect.stringMatching(/system>\nNOTE/) },
      { role: "assistant", calls: [{ id: "c1", name: "a", args: { q: "Q1." } }] },
      { role: "tool", callId: "c1", name: "a", text: "R1." },
      { role: "user", text: "Two" },
    ]);
  });

  test.each([
    [400, 5000],
    [3, 700_000],
  ])("of %i steps of %i bytes arrives whole and in order, and can be resumed", async (count, size) => {
    const { seen, ending } = await rig.play(reply, { messages: [user("Go"), ...steps(count, size)] });
    const marks = Array.from({ length: count }, (_, n) => [`Q${n}.`, `R${n}.`]).flat();
    expect(seen.shown.match(/[QR]\d+\./g)).toEqual(marks);
    expect(seen.shown.length).toBeGreaterThan(count * size);
    const next = await rig.play(reply, { resume: resumeFrom(ending.checkpoint) });
    expect(next.seen.shown.match(/[QR]\d+\./g)).toEqual(marks);
  });

  test("is sent as text instead if Cursor refuses its messages, and can then be resumed", async () => {
    const script = (run) => (run.history.length > 1 ? run.fail("invalid_argument", "Error") : reply(run));
    const { seen, text, ending } = await rig.play(script, { messages: [user("One"), ...step(1), user("Two")] });
    expect([text, rig.simulator.runs.length]).toEqual(["Yes.", 2]);
    expect(seen.prompt.text).toMatch(/One.*Q1\..*R1\..*Two/s);
    expect((await rig.play(reply, { resume: resumeFrom(ending.checkpoint) })).seen.shown).toContain("R1.");
  });

  test.each([
    ["as text too", (run) => run.fail("invalid_argument", "Error"), 0, 2],
    ["when it is too long for text", (run) => run.fail("invalid_argument", "Error"), 600_000, 1],
    ["after output", (run) => reply(run).then(() => run.fail("invalid_argument", "Error")), 0, 1],
    ["for another reason", (run) => run.fail("internal", "Error"), 0, 1],
  ])("fails if it is refused %s", async (_, script, size, attempts) => {
    const { ending } = await rig.play(script, { messages: [user("One"), ...steps(2, size), user("Two")] });
    expect([ending.error.code, rig.simulator.runs.length]).toEqual(["upstream", attempts]);
  });

  test("overflows if one of its messages fits nowhere", async () => {
    const { ending } = await rig.play(reply, { messages: [user("Go"), ...step(1, 1_100_000), user("Well?")] });
    expect(ending).toMatchObject({ error: { code: "overflow" }, accepted: false });
  });

  test("may follow a checkpoint, unless only a fresh conversation has room for it", async () => {
    const resume = resumeFrom((await rig.play(reply)).ending.checkpoint);
    const { seen } = await rig.play(reply, { resume, messages: [user("Go"), ...step(1)] });
    expect(seen.shown).toMatch(/^Hello\nYes\..*Go.*Q1\..*R1\./s);
    const { ending } = await rig.play(reply, { resume, messages: [user("Go"), ...steps(2, 600_000)] });
    expect(ending.error.code).toBe("conversation_lost");
  });
});

describe("the connection", () => {
  const CALL = frame("exec", { id: 4, args: { case: "mcp", value: { name: "mcp_caretgate_a", toolCallId: "c" } } });
  const ending = async ({ backend }) => (await finish(rig.start({ backend }))).ending;

  test("more runs than the server's limit of streams do not wait for parked ones", async () => {
    const agent = await bareAgent(rig, { settings: { maxConcurrentStreams: 2 } });
    agent.serve = (stream) => stream.write(CALL);
    await Promise.all(Array.from({ length: 7 }, () => nextCalls(rig.start({ backend: agent.backend, tools }))));
    expect(agent.streams).toHaveLength(7);
  });

  test("after a GOAWAY the parked run finishes, and the next takes a new connection", async () => {
    const agent = await bareAgent(rig);
    agent.serve = (stream) => stream.write(CALL);
    const parked = rig.start({ backend: agent.backend, tools });
    await nextCalls(parked);
    agent.sessions[0].goaway();
    await new Promise((resolve) => agent.sessions[0].ping(resolve));
    agent.serve = (stream) => stream.end(GOOD_ENDING);
    expect((await ending(agent)).type).toBe("completed");
    agent.streams[0].end(GOOD_ENDING);
    expect([(await finish(parked)).ending.type, agent.sessions.length]).toEqual(["completed", 2]);
  });

  test.each([
    ["a malformed message", "0000000002ffff"],
    ["an absurd length", "00ffffffff"],
    ["an unknown flag", "4000000000"],
    ["a malformed ending", "02000000017b"],
    ["a malformed checkpoint", "00000000031a013f"],
  ])("%s fails only its own run", async (_, hex) => {
    const agent = await bareAgent(rig);
    agent.serve = (stream) => stream.write(Buffer.from(hex, "hex"));
    expect(await ending(agent)).toMatchObject({ error: { code: "upstream" }, accepted: true });
    agent.serve = (stream) => stream.end(GOOD_ENDING);
    expect([(await ending(agent)).type, agent.sessions.length]).toEqual(["completed", 1]);
  });

  test("a parked call has heartbeats, and a stream left open after its turn completes and is closed", async () => {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval"] });
    onTestFinished(() => vi.useRealTimers());
    const agent = await bareAgent(rig);
    agent.serve = (stream) => stream.write(CALL);
    const run = rig.start({ backend: agent.backend, tools });
    await nextCalls(run);
    vi.advanceTimersByTime(3000);
    await vi.waitUntil(() => agent.received.length >= 3, PATIENTLY);
    expect(agent.received.slice(1, 3)).toMatchObject([
      { case: "heartbeat" },
      { value: { control: { case: "heartbeat", value: { id: 4 } } } },
    ]);
    const state = Buffer.from("2a020801", "hex");
    agent.streams[0].write(Buffer.concat([update("turnEnded"), frame("checkpoint", state)]));
    expect((await run.events.next()).value.type).toBe("context");
    vi.advanceTimersByTime(4000);
    expect([...(await finish(run)).ending.checkpoint.state]).toEqual([...state]);
    await vi.waitUntil(() => agent.streams[0].closed, PATIENTLY);
  });

  test("frames that cross a cancel do not cost the connection, and a server that goes on is reset", async () => {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => vi.useRealTimers());
    const agent = await bareAgent(rig);
    agent.serve = (stream) => stream.write(CALL);
    const run = rig.start({ backend: agent.backend, tools });
    await nextCalls(run);
    run.cancel();
    const [stream] = agent.streams;
    for (let i = 0; i < 1200; i++) await new Promise((resolve) => stream.write(update("heartbeat"), resolve));
    expect([agent.received.at(-1).value.action?.case, stream.closed]).toEqual(["cancel", false]);
    vi.advanceTimersByTime(1000);
    await vi.waitUntil(() => stream.closed, PATIENTLY);
    agent.serve = (stream) => stream.end(GOOD_ENDING);
    expect([(await ending(agent)).type, agent.sessions.length]).toEqual(["completed", 1]);
  });

  test("cancelling many streaming runs ends them all, and does not hurt a parked one", async () => {
    const backend = await another(rig);
    rig.simulator.script = async (run) => run.text((await run.call([{ name: "a" }]))[0].text);
    const parked = rig.start({ backend, tools });
    const [call] = await nextCalls(parked);
    rig.simulator.script = async (run) => {
      for (let i = 0; i < 200; i++) await run.text(".");
      await run.stall();
    };
    const cancelRuns = async () => {
      for (let i = 0; i < 2; i++) {
        const run = rig.start({ backend });
        expect((await run.events.next()).value.type).toBe("text");
        run.cancel();
      }
    };
    await Promise.all(Array.from({ length: 40 }, cancelRuns));
    parked.answer(call.id, result("Still here."));
    expect((await finish(parked)).text).toBe("Still here.");
    await expect.poll(() => rig.simulator.openRuns, PATIENTLY).toBe(0);
  });
});
