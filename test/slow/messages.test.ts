// What a message may carry, and the ways to send one.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { describe, expect, test } from "vitest";
import { imageReference, withImages } from "../../src/agents/sessions/images.ts";
import { NOTE, sessionsClient, toolFile, useAgents } from "../support/agents.ts";
import { caretgate } from "../support/command.ts";
import { PNG, PNG_URL, until } from "../support/gateway.ts";
import { tree } from "../support/tree.ts";

const { sim, api, agent, dir, dataDir, url } = await useAgents();
const config = (value) => ({ "agent.ts": `export default ${JSON.stringify(value)}` });
const eventsOf = async (turn, type) => (await api.events(turn)).filter((event) => event.type === type);
const says = (text) => {
  sim.script = async (run) => void run.text(text);
};
/** Makes one call, and says its result. */
const calls = (name, args = {}) => {
  sim.script = async (run) => run.text(run.tools.length ? (await run.call([{ name, args }]))[0].text : "Heard.");
};
const ask = (name, more = {}) => api.start(name, "Go", { wait: true, ...more });
async function clientWithKey(name, ...flags) {
  const { stdout } = await caretgate(["keys", "add", name, ...flags], { CARETGATE_DATA_DIR: dataDir });
  return sessionsClient({ url, apiKey: stdout.trim() });
}

describe("a sender and metadata", () => {
  const sender = { authenticator: "github", id: "octocat", type: "user" };
  const seen = { sender: { ...sender, authenticator: "claimed:github" }, metadata: { ticket: 7 } };

  test("reach tools, hooks and policies for their turn alone, and over HTTP the sender is marked as a claim", async () => {
    const told = [];
    Object.assign(globalThis, {
      tell: (who, { sender, metadata, caller }) => void told.push([who, { sender, metadata, caller }]),
    });
    const name = agent({
      "tools/look.ts": toolFile('tell("tool", ctx); return "seen";'),
      "policy.ts": 'export default { beforeTool(ctx) { tell("policy", ctx); } }',
      "agent.ts":
        'export default { hooks: { onEvent: (e, session) => e.type === "turn.settled" && tell("hook", session) } }',
    });
    calls("look");
    const turn = await ask(name, { sender, metadata: seen.metadata });
    expect(turn.error ?? turn.answer).toBe("seen");
    const byAll = (what) => ({ tool: what, policy: what, hook: what });
    await until(() => expect(Object.fromEntries(told)).toEqual(byAll({ ...seen, caller: "owner" })));
    expect((await api.events(turn)).slice(0, 2)).toMatchObject([seen, seen]);
    expect(sim.runs[0].shown).not.toMatch(/octocat|ticket/);

    await api.send(turn, "Again", { wait: true });
    await until(() => expect(Object.fromEntries(told)).toEqual(byAll({ caller: "owner" })));
  });

  test.for([
    [{ channel: "github", key: "a" }, "400 channel: only a channel itself"],
    [{ sender: { id: "a" } }, "400 sender.authenticator"],
    [{ metadata: [] }, "400 metadata"],
    [{ metadata: { a: "é".repeat(33_000) } }, "400 metadata: must be JSON of at most 65536 bytes"],
    [{ images: ["https://example.com/a.png"] }, "400 images[0]: must be the image itself"],
    [{ images: [PNG_URL, "aGVsbG8="] }, "400 images[1]: must be a PNG"],
    [{ images: ["./shot.png"] }, "400 images[0]: must be base64"],
    [{ images: Array(21).fill(PNG_URL) }, "400 images: Too big"],
    [{ model: "no-such-model" }, "no-such-model"],
  ])("bad input %# is refused by name, and leaves no session", async ([more, refusal]) => {
    await expect(api.start("plain", "Refuse me", more)).rejects.toThrow(refusal);
    expect((await api.get("/v1/sessions?text=Refuse me")).sessions).toEqual([]);
  });
});

test("a model holds for one turn, not for subagents, and only within the caller's allowances", async () => {
  calls("helper", { task: "Help" });
  const name = agent({ ...config({ model: "sim-plain" }), "subagents/helper/instructions.md": "Help." });
  const turn = await ask(name, { model: "sim-thinker" });
  await api.send(turn, "Again", { wait: true });
  expect((await eventsOf(turn, "usage")).map(({ model }) => model).join(" ")).toBe(
    "sim-plain sim-thinker sim-plain sim-plain",
  );

  const limited = await clientWithKey("limited", "--agents", name, "--models", "sim-plain");
  await expect(limited.send(turn, "Go", { model: "sim-thinker" })).rejects.toThrow("403 You may use only these models");
  expect(await eventsOf(turn, "turn.queued")).toHaveLength(2);
});

describe("an image", () => {
  const imagesIn = (run) => run.history.flatMap(({ images = [] }) => images).map(({ data }) => data);

  test("reaches the model, is served to its owner, and is sent again in a rebuild", async () => {
    says("Seen.");
    const name = agent();
    const turn = await ask(name, { images: [PNG_URL] });
    expect(sim.runs[0].prompt.images).toEqual([{ mediaType: "image/png", data: PNG }]);
    const [{ images }] = await eventsOf(turn, "turn.started");
    expect(images).toEqual([{ id: expect.any(String), mediaType: "image/png", bytes: PNG.length }]);
    const served = await api.request("GET", `/v1/sessions/${turn.id}/images/${images[0].id}`);
    expect([served.headers.get("content-type"), Buffer.from(await served.arrayBuffer())]).toEqual(["image/png", PNG]);
    const other = await ask("plain");
    await expect(api.get(`/v1/sessions/${other.id}/images/${images[0].id}`)).rejects.toThrow("404");

    tree({ "instructions.md": "Be lavish." }, join(dir, name));
    await api.send(turn, "Again", { wait: true });
    expect([sim.runs.at(-1).resumed, imagesIn(sim.runs.at(-1))]).toEqual([false, [PNG]]);
  });

  test("stays with the task in hand when the history is summarised", async () => {
    sim.script = async (run) => {
      if (run.tools.length === 0 || run.shown.includes("Summarise our")) return run.text("Done.");
      run.text("word ".repeat(30_000));
      await run.call([{ name: "look", args: {} }]);
      run.text("word ".repeat(30_000));
      await run.call([{ name: "look", args: {} }]);
      run.fail("invalid_argument", "Error", {
        error: 43,
        title: "Conversation too long",
        detail: "Start a new one.",
        retryable: false,
      });
    };
    const turn = await ask(agent({ "tools/look.ts": toolFile('return "seen";') }), {
      images: [PNG.toString("base64")],
    });
    expect(turn.error ?? turn.answer).toBe("Done.");
    expect(await eventsOf(turn, "history.compacted")).toMatchObject([{ method: "summary" }]);
    expect(imagesIn(sim.runs.at(-1))).toEqual([PNG]);
  });

  test("is refused past 20 MiB in one message, and gives way to later ones past that in a history", async () => {
    const data = Buffer.concat([PNG, Buffer.alloc(11 * 2 ** 20)]);
    const images = Array(2).fill(data.toString("base64"));
    await expect(ask("plain", { images })).rejects.toThrow("400 images: must be at most 20 MiB together");
    const history = ["old", "new"].map((id) => ({ role: "user", content: [imageReference({ id })] }));
    const store = { find: async () => ({ mediaType: "image/png", data }) };
    const [old, latest] = (await withImages(store, "session", history)).map(({ content }) => content[0]);
    expect(old.text).toContain("Left out: an earlier image");
    expect(latest.url === `data:image/png;base64,${images[0]}`).toBe(true);
  });
});

describe("an idempotency key", () => {
  const post = async (key, path, body) => {
    const response = await api.request("POST", path, body, { headers: { "idempotency-key": key } });
    return { status: response.status, ...(await response.json()) };
  };

  test("makes requests that race one session, with one folder", async () => {
    says("Once.");
    const folders = () => readdirSync(join(dataDir, "workspaces")).length;
    await ask("plain");
    const before = folders();
    const body = { agent: "plain", message: "Go", metadata: { a: 1, b: 2 } };
    const all = await Promise.all(Array.from({ length: 8 }, () => post("race", "/v1/sessions", body)));
    expect(all).toEqual(all.map(() => ({ ...all[0], status: 200 })));
    const waited = await post("race", "/v1/sessions", { ...body, metadata: { b: 2, a: 1 }, wait: true });
    expect(waited).toMatchObject({ ...all[0], outcome: "completed", answer: "Once." });
    expect([sim.runs.length, folders()]).toEqual([2, before + 1]);
  });

  test.for(["interrupt", "reject"])(
    "keeps a repeat with ifBusy %s from touching the turn that it began",
    async (ifBusy) => {
      says("Hello.");
      const { id } = await ask("plain");
      sim.script = (run) => run.stall();
      const send = () => post(ifBusy, `/v1/sessions/${id}/messages`, { message: "Two", ifBusy });
      const [first, second] = await Promise.all([send(), send()]);
      expect([second, await send()]).toEqual([first, first]);
      expect([(await eventsOf({ id }, "turn.queued")).length, (await api.session({ id })).status]).toEqual([
        2,
        "running",
      ]);
      await api.delete(`/v1/sessions/${id}`);
    },
  );

  test("is a conflict with another body, outlasts its session, and is free again after 7 days", async () => {
    says("Hello.");
    const create = (message) => post("kept", "/v1/sessions", { agent: "plain", message });
    const first = await create("One");
    expect(await create("Two")).toMatchObject({ status: 409, error: { param: "idempotencyKey" } });
    await api.settled(first);
    await api.delete(`/v1/sessions/${first.id}`);
    expect(await create("One")).toEqual(first);

    using db = new DatabaseSync(join(dataDir, "caretgate.db"), { timeout: 5000 });
    db.exec(`update idempotency_keys set expires_at = expires_at - ${7 * 86_400_000}`);
    expect((await api.settled(await create("Two"))).outcome).toBe("completed");
  });

  test("is not used up by a request that is refused", async () => {
    sim.script = (run) => run.stall();
    const { id } = await api.start("plain");
    const send = () => post("refused", `/v1/sessions/${id}/messages`, { message: "Two", ifBusy: "reject" });
    expect((await send()).status).toBe(409);
    await api.post(`/v1/sessions/${id}/interrupt`);
    expect((await send()).status).toBe(200);
    await api.delete(`/v1/sessions/${id}`);
  });
});

test("wait gives a failed turn as an outcome, and a client that stops waiting leaves its turn running", async () => {
  sim.script = (run) => run.fail("resource_exhausted", "Rate limit exceeded");
  const failed = await ask("plain");
  expect(failed).toMatchObject({ outcome: "failed", error: { code: "rate_limited" } });

  const [reached, released] = [Promise.withResolvers(), Promise.withResolvers()];
  sim.script = async (run) => {
    reached.resolve();
    await released.promise;
    run.text("Late.");
  };
  const leaving = new AbortController();
  const waiting = api.request(
    "POST",
    `/v1/sessions/${failed.id}/messages`,
    { message: "Two", wait: true },
    { signal: leaving.signal },
  );
  await reached.promise;
  leaving.abort();
  await expect(waiting).rejects.toThrow("aborted");
  released.resolve();
  await until(async () => expect((await eventsOf(failed, "turn.settled"))[1]).toMatchObject({ text: "Late." }));
});

test("sessions are filtered by agent, key, status and text", async () => {
  says("Hello.");
  const name = agent({ "tools/note.ts": toolFile(NOTE, "needsApproval: true,") });
  const one = await api.start(name, 'Été: 100% "done"', { key: "pr-7", wait: true });
  const two = await api.start(name, "1000 done", { key: "pr-70", wait: true });
  await api.post(`/v1/sessions/${two.id}/tools/note`, { text: "a" });
  const found = async (filter) =>
    (await api.get(`/v1/sessions?${new URLSearchParams({ agent: name, ...filter })}`)).sessions.map(({ id }) => id);
  expect(await found({})).toEqual([two.id, one.id]);
  for (const filter of [{ key: "pr-7" }, { status: "idle" }, { text: "éTÉ" }, { text: '0% "DONE' }, { text: one.id }])
    expect(await found(filter), JSON.stringify(filter)).toEqual([one.id]);
  for (const filter of [{ status: "waiting" }, { text: "PR-70" }]) expect(await found(filter)).toEqual([two.id]);
  for (const filter of [{ text: "1_0" }, { text: "\0" }, { status: "running" }])
    expect(await found(filter)).toEqual([]);
  await expect(found({ status: "asleep" })).rejects.toThrow("400 status");
});

test("ctx.send reaches a session by channel and key, makes it if need be, and keeps to the caller's agents", async () => {
  const tell = 'return ctx.send({ agent: "plain", channel: "slack", key: input.text }, "News", { ifBusy: "queue" });';
  const name = agent({ "tools/tell.ts": toolFile(tell) });
  calls("tell", { text: "T1" });
  const unrelated = await ask("plain", { key: "T1" });
  const senders = [await ask(name), await ask(name)];
  const [first, second] = senders.map(({ answer }) => JSON.parse(answer));
  await api.settled(second);
  expect([second.id, first.id === unrelated.id]).toEqual([first.id, false]);
  expect((await api.get("/v1/sessions?channel=slack&key=T1")).sessions).toMatchObject([
    { id: first.id, channel: "slack", key: "T1" },
  ]);
  expect((await eventsOf(first, "turn.queued")).map(({ sender }) => sender)).toEqual(
    senders.map(({ id }) => ({ authenticator: "session", id, type: "agent" })),
  );
  const bot = await clientWithKey("teller", "--agents", name);
  expect((await bot.start(name, "Go", { wait: true })).answer).toContain('not been granted the agent "plain"');
});

test("a tool is called in a session's workspace, where the model hears of it, unless the session is busy", async () => {
  says("Hello.");
  const turn = await ask(agent({ "tools/where.ts": toolFile('return "In " + ctx.workspace + input.text;') }));
  const { workspace } = await api.session(turn);
  const call = (text) => api.post(`/v1/sessions/${turn.id}/tools/where`, { text });
  expect(await call("!")).toEqual({
    status: "finished",
    sessionId: turn.id,
    output: `In ${workspace}!`,
    isError: false,
  });
  expect((await call("?")).output).toBe(`In ${workspace}?`);
  sim.script = (run) => run.stall();
  await api.send(turn, "And?");
  await until(() => expect(sim.runs[1].shown).toContain(`In ${workspace}!`));
  await expect(call(".")).rejects.toThrow("409 The session is busy");
  await api.delete(`/v1/sessions/${turn.id}`);
});

describe("a question", () => {
  const QUESTION = { question: "Which branch?", options: ["main", "next"] };
  const asking = (more = {}) => agent(config({ askUser: true, ...more }));
  async function asked(name = asking()) {
    calls("ask_user", QUESTION);
    const turn = await api.start(name);
    return { turn, id: (await api.event(turn, "question.asked")).questionId };
  }

  test("is listed apart from approvals, and takes one answer", async () => {
    const { turn, id } = await asked();
    expect((await api.get("/v1/questions")).questions).toMatchObject([{ id, sessionId: turn.id, ...QUESTION }]);
    expect((await api.get("/v1/approvals")).approvals.filter(({ sessionId }) => sessionId === turn.id)).toEqual([]);
    expect((await api.session(turn)).status).toBe("waiting");
    await expect(api.decide({ id }, "allow")).rejects.toThrow("404");
    const stranger = await clientWithKey("stranger", "--agents", "plain");
    expect((await stranger.get("/v1/questions")).questions).toEqual([]);
    await expect(stranger.post(`/v1/questions/${id}`, { answer: "main" })).rejects.toThrow("404");

    await api.post(`/v1/questions/${id}`, { answer: "v2", sender: { authenticator: "slack", id: "U1", type: "user" } });
    await expect(api.post(`/v1/questions/${id}`, { answer: "main" })).rejects.toThrow("409");
    expect(await api.settled(turn)).toMatchObject({ outcome: "completed", text: "v2" });
    expect(await eventsOf(turn, "question.answered")).toMatchObject([
      { questionId: id, answer: "v2", sender: { authenticator: "claimed:slack" } },
    ]);
  });

  test("is answered by a plain message, once, and not by one that asks for a new turn", async () => {
    const { turn } = await asked();
    const later = await api.send(turn, "Later", { ifBusy: "queue", newTurn: true });
    says("Heard.");
    const reply = () => api.send(turn, "next", { wait: true, idempotencyKey: "reply" });
    expect(await reply()).toMatchObject({ ...turn, answer: "next" });
    expect(await reply()).toMatchObject({ ...turn, answer: "next" });
    expect((await api.settled(later)).text).toBe("Heard.");
    expect(await eventsOf(turn, "turn.queued")).toHaveLength(2);
  });

  test("is closed by an interrupt, and expires", async () => {
    const { turn } = await asked();
    await api.post(`/v1/sessions/${turn.id}/interrupt`);
    expect(await eventsOf(turn, "question.answered")).toMatchObject([{ reason: "The turn ended first." }]);
    expect((await api.get("/v1/questions")).questions).toEqual([]);
    expect((await ask(asking({ limits: { approvalTimeoutMs: 1 } }))).answer).toContain("Nobody answered in time");
  });

  test("is not asked in an unattended turn, against the policy, or with bad arguments", async () => {
    calls("ask_user", QUESTION);
    const unattended = await ask(asking(), { unattended: true });
    expect([unattended.answer, await eventsOf(unattended, "question.asked")]).toEqual([
      expect.stringContaining("Nobody is there"),
      [],
    ]);
    const denying = agent({
      ...config({ askUser: true }),
      "policy.yaml": "rules:\n  - { tool: ask_user, action: deny }",
    });
    expect((await ask(denying)).answer).toContain("denied");
    calls("ask_user", { question: " " });
    expect((await ask(asking())).answer).toContain("The arguments are not valid. question");
  });
});

test("check names the folders that are not read, and what to use, without failing", async () => {
  const folders = ["schedules", "Evals", "misc", "test", "lib", "_notes", "work", "subagents/helper/hooks"];
  const name = agent({
    ...Object.fromEntries(folders.map((folder) => [`${folder}/a.ts`, ""])),
    ...config({ workspaceDir: "work" }),
    "subagents/helper/instructions.md": "Help.",
    "agent.test.ts": "",
  });
  const { exitCode, stderr } = await caretgate(["check", join(dir, name)]);
  expect([exitCode, ...stderr.split("\n")]).toEqual([
    0,
    expect.stringMatching(/Evals: this folder is not read.*caretgate\/testing/),
    expect.stringMatching(/misc: .*begin its name with "_"/),
    expect.stringMatching(/schedules: .*schedules in agent\.ts/),
    expect.stringMatching(/helper.hooks: .*hooks\.onEvent/),
  ]);
});
