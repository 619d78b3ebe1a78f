import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import OpenAI from "openai";
import { afterAll, expect, test, vi } from "vitest";
import { hashKey, sealCursorKey } from "../../src/accounts/keys.ts";
import { loadSettings } from "../../src/app/settings/load.ts";
import { openStore } from "../../src/app/storage.ts";
import { NOTE, sessionsClient, toolFile, useAgents } from "../support/agents.ts";
import { DIALECTS, result, speak, TOOLS, user } from "../support/dialects.ts";
import { until } from "../support/gateway.ts";

process.env.CARETGATE_SECRET = "a secret for tests";
process.env.CARETGATE_TEAM_ID = "42";
const agents = {
  "careful/instructions.md": "Take care.",
  "careful/tools/note.ts": toolFile(NOTE, "needsApproval: true,"),
};
const { sim, api: owner, url, dataDir } = await useAgents({ agents });
const store = await openStore(loadSettings({ dataDir }));
afterAll(() => store.close());

const tools = { tools: TOOLS };
let count = 0;

async function person({ hasCursorKey = true, ...allowances } = {}) {
  const name = `person-${++count}`;
  const apiKey = `key-of-${name}`;
  const cursorKey = hasCursorKey
    ? await sealCursorKey(process.env.CARETGATE_SECRET, name, `cursor-${name}`)
    : undefined;
  const defaults = { role: "member", agents: ["plain", "careful"], requestsPerMinute: 0, dailyTokens: 0 };
  await store.users.add({ name, cursorKey, ...defaults, ...allowances }, hashKey(apiKey));
  const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey, maxRetries: 0 });
  return { name, openai, api: sessionsClient({ url, apiKey }), ...speak({ openai }, DIALECTS[0]) };
}

function model() {
  sim.script = async (run) => {
    if (run.prompt.text === "Look") await run.call([{ name: "lookup", args: {} }]);
    if (run.tools.some(({ name }) => name === "note")) await run.call([{ name: "note", args: { text: "a" } }]);
    if (run.prompt.text.includes("Shell")) await run.builtin("shellStream", { command: "touch made" });
    run.text("Done.");
  };
}

test("each request runs on its sender's own Cursor key, and on none if they have none", async () => {
  model();
  const [first, second, keyless] = [await person(), await person(), await person({ hasCursorKey: false })];
  await Promise.all([first, second].map(({ ask, name }) => ask([user(name)])));
  await first.api.settled(await first.api.start("plain", first.name));
  for (const run of sim.runs) expect(run.apiKey).toBe(`cursor-${/person-\d+/.exec(run.shown)[0]}`);

  await expect(keyless.ask([user("Hi")])).rejects.toThrow(/403.*no Cursor key/);
  expect((await keyless.api.settled(await keyless.api.start("plain"))).error.message).toContain("no Cursor key");
  expect(sim.runs).toHaveLength(3);

  await keyless.api.request("PUT", "/console/api/cursor-key", { key: "entered-later" });
  await keyless.ask([user("Hi")]);
  expect(sim.runs[3].apiKey).toBe("entered-later");
  const stored = ["", "-wal"].map((ending) => readFileSync(join(dataDir, `caretgate.db${ending}`), "latin1")).join();
  expect(stored).toContain(keyless.name);
  expect(stored).not.toMatch(/entered-later|cursor-person|key-of-/);
});

test("the team that pays is named on the owner's runs, hosted ones too, and on nobody else's", async () => {
  model();
  const member = await person();
  await member.ask([user("Hi")]);
  for (const api of [member.api, owner]) await api.settled(await api.start("plain"));
  expect(sim.runs.map(({ headers }) => headers["x-cursor-team-id"])).toEqual([undefined, undefined, "42"]);
});

test("a hosted turn fails at once for an unpaid invoice, and the session goes on when it is paid", async () => {
  model();
  const session = await owner.start("plain", "First");
  await owner.settled(session);
  sim.accountFault = "unpaidInvoice";
  expect(await owner.settled(await owner.send(session, "Second"))).toMatchObject({
    outcome: "failed",
    error: { code: "quota" },
  });
  expect(sim.runs).toHaveLength(2);
  sim.accountFault = undefined;
  await owner.settled(await owner.send(session, "Third"));
  expect(sim.runs[2]).toMatchObject({ resumed: true, shown: expect.stringMatching(/First.*Second.*Third/s) });
});

test("on every route, a second user gets nothing by the first user's ids", async () => {
  model();
  const [first, second] = [await person(), await person()];
  const chat = [user("Hi"), await first.ask([user("Hi")]), user("Again")];
  const parked = await first.ask([user("Look")], tools);
  const loop = [user("Look"), parked, result(parked.calls[0], "rain")];
  const response = await first.openai.responses.create({ model: "auto", input: "Hi" });
  const session = await first.api.start("careful", "Go", { key: "shared key" });
  const approval = await first.api.approval(session);

  const ids = { sessions: session.id, approvals: approval.id, responses: response.id };
  const { paths } = await first.api.get("/openapi.json");
  const routes = Object.entries(paths).filter(([path]) =>
    new RegExp(`/(${Object.keys(ids).join("|")})/{id}`).test(path),
  );
  expect(routes.map(([path]) => path)).toEqual(
    expect.arrayContaining(["/v1/sessions/{id}/events", "/v1/responses/{id}", "/console/api/approvals/{id}/before"]),
  );
  for (const [template, methods] of routes) {
    const path = template.replace(/(\w+)\/\{id\}/, (_, kind) => `${kind}/${ids[kind]}`);
    const body = path.includes("approvals") ? { decision: "allow" } : { message: "Mine now" };
    for (const method of Object.keys(methods)) {
      const { status } = await second.api.request(method.toUpperCase(), path, method === "post" ? body : undefined);
      expect([method, template, status]).toEqual([method, template, 404]);
    }
  }
  const follow = { headers: { accept: "text/event-stream" } };
  expect((await second.api.request("GET", `/v1/sessions/${session.id}/events`, undefined, follow)).status).toBe(404);
  for (const path of ["/v1/sessions", "/v1/approvals"]) expect(Object.values(await second.api.get(path))).toEqual([[]]);
  // Their ledger holds only their own message and call, which were refused above.
  const ledger = async (report) => Object.values(await second.api.get(`/console/api/${report}`));
  expect(await ledger("requests")).toMatchObject([Array(2).fill({ outcome: "not_found", conversation: null })]);
  expect(await ledger("usage")).toMatchObject([[{ requests: 2, inputTokens: 0 }]]);
  const csv = await second.api.request("GET", "/console/api/requests.csv");
  expect([csv.status, await csv.text()]).toEqual([
    200,
    expect.stringMatching(/^at,id,client,.*\n(.*not_found.*\n){2}$/),
  ]);
  expect((await second.api.get("/console/api/status")).runs).toEqual({ open: 0, parked: 0 });
  expect((await first.api.get("/console/api/status")).runs).toEqual({ open: 2, parked: 2 });
  await expect(second.api.get("/metrics")).rejects.toThrow("403");

  const reference = { input: [{ type: "item_reference", id: response.output[0].id }] };
  for (const body of [{ input: "More", previous_response_id: response.id }, reference]) {
    await expect(second.openai.responses.create({ model: "auto", ...body })).rejects.toThrow(/stored/);
  }
  expect((await second.api.start("careful", "Go", { key: "shared key" })).id).not.toBe(session.id);
  expect([(await second.ask(chat)).way, (await second.ask(loop, tools)).way]).toEqual([
    "rebuilt: unknown_history",
    "rebuilt: run_gone",
  ]);
  expect([(await first.ask(chat)).way, (await first.ask(loop, tools)).way]).toEqual(["checkpoint", "live"]);
  await first.api.decide(approval, "allow");
  expect((await first.api.settled(session)).outcome).toBe("completed");
});

test("a member keeps to their models, agents, rate and budget", async () => {
  model();
  const narrow = await person({ models: ["SIM-plain"], agents: [], dailyTokens: 1 });
  expect((await narrow.openai.models.list()).data.map(({ id }) => id)).toEqual(["sim-plain"]);
  await expect(narrow.ask([user("Hi")], { model: "auto" })).rejects.toThrow(/403.*only these models/);
  expect(await narrow.api.get("/v1/agents")).toEqual({ agents: [] });
  await expect(narrow.api.start("plain")).rejects.toThrow("403");
  await expect(narrow.api.post("/v1/agents/careful/tools/note", {})).rejects.toThrow("403");
  await narrow.ask([user("Hi")]);
  await expect(narrow.ask([user("Hi")])).rejects.toThrow(/400.*budget/);

  const slow = await person({ requestsPerMinute: 2 });
  const now = vi.spyOn(Date, "now").mockReturnValue(Math.floor(Date.now() / 60_000) * 60_000 + 45_000);
  const outcomes = await Promise.all(
    [1, 2, 3].map(() =>
      slow.ask([user("Hi")]).then(
        () => "",
        ({ status, headers }) => `${status} ${headers.get("retry-after")}`,
      ),
    ),
  );
  now.mockRestore();
  expect(outcomes.sort()).toEqual(["", "", "429 15"]);
});

test("only an admin allows a member's built-in tool call, and sees no other approval of theirs", async () => {
  model();
  const member = await person();
  const [shell, note] = [await member.api.start("plain", "Shell"), await member.api.start("careful")];
  const [builtin, own] = [await member.api.approval(shell), await member.api.approval(note)];
  expect([builtin.canAllow, own.canAllow]).toEqual([false, true]);
  expect(builtin.sessionTitle).toBe("Shell");
  await expect(member.api.decide(builtin, "allow")).rejects.toThrow(/403.*admin/);
  expect((await owner.get("/v1/approvals")).approvals).toEqual([
    { ...builtin, sessionTitle: undefined, canAllow: true },
  ]);
  await expect(owner.decide(own, "allow")).rejects.toThrow("404");
  await owner.decide(builtin, "allow");
  await member.api.settled(shell);
  expect(existsSync(join((await member.api.session(shell)).workspace, "made"))).toBe(true);
  await member.api.decide(own, "deny");
  expect((await member.api.settled(note)).outcome).toBe("completed");
});

test("an event stream ends when its key has been rotated", async () => {
  model();
  const { name, api } = await person();
  const turn = await api.start("plain");
  await api.settled(turn);
  const stream = await api.request("GET", `/v1/sessions/${turn.id}/events`, undefined, {
    headers: { accept: "text/event-stream" },
  });
  expect(stream.status).toBe(200);
  const body = stream.body.pipeThrough(new TextDecoderStream());
  let text = "";
  for await (const chunk of body.values({ preventCancel: true })) {
    text += chunk;
    if (/turn\.settled.*\n\n/.test(text)) break;
  }
  const before = await api.events(turn);

  await store.users.update(name, { keyHash: hashKey("rotated") });
  // A stream checks its key again at the first event that comes a second or more after its last check.
  await sleep(1100);
  const rotated = sessionsClient({ url, apiKey: "rotated" });
  expect((await rotated.settled(await rotated.send(turn, "After the rotation"))).outcome).toBe("completed");
  for await (const chunk of body) text += chunk;
  expect(Array.from(text.matchAll(/^data: (.*)$/gm), ([, data]) => JSON.parse(data))).toEqual(before);
});

test("removing a user ends their open runs", async () => {
  model();
  const leaver = await person();
  await leaver.ask([user("Look")], tools);
  await leaver.api.approval(await leaver.api.start("careful"));
  await store.users.remove(leaver.name);
  await until(() => expect(sim.runs.map(({ state }) => state)).toEqual(["cancelled", "cancelled"]));
  await expect(leaver.ask([user("Hi")])).rejects.toMatchObject({ status: 401 });
});
