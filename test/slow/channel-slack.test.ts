// Slack's events, against an emulation of its API. That has no Socket Mode or buttons, which are played here.
import { once } from "node:events";
import { join } from "node:path";
import { afterAll, beforeEach, expect, test } from "vitest";
import { WebSocketServer } from "ws";
import { toolFile, useAgents } from "../support/agents.ts";
import { channelFile, soon, startFront, startSlack } from "../support/channels.ts";
import { tree } from "../support/tree.ts";

const slack = await startSlack();
const socketApi = await startFront(slack.front.url);
const sockets = new WebSocketServer({ server: socketApi.server });
sockets.on("connection", (socket) => socket.send(JSON.stringify({ type: "hello" })));
socketApi.intercept = ({ path, headers }) =>
  path === "/api/apps.connections.open" && headers.authorization === "Bearer xapp-1"
    ? Response.json({ ok: true, url: socketApi.url.replace("http", "ws") })
    : undefined;
const overSocket = (more = {}) =>
  channelFile("slack", {
    ...slack.options,
    signingSecret: undefined,
    appToken: "xapp-1",
    apiUrl: `${socketApi.url}/api`,
    ...more,
  });

const { sim, api, agent, url, dir } = await useAgents({
  agents: { "laptop/instructions.md": "Help.", "laptop/channels/slack.ts": overSocket()["channels/slack.ts"] },
});
afterAll(() => Promise.all([slack.close(), socketApi.close()]));
beforeEach(() => {
  slack.front.reset();
  sim.script = (run) => run.text("Here to help.");
});

function open(options = {}, files = {}) {
  const name = agent({ ...channelFile("slack", { ...slack.options, ...options }), ...files });
  return (payload, how = {}) => slack.deliver(`${url}/channels/${name}/slack`, payload, how);
}
const replied = (event, replies) => soon(async () => expect(await slack.replies(event)).toEqual(replies));
const whispers = () =>
  slack.front.requests.flatMap(({ path, body }) =>
    path.endsWith("Ephemeral") ? new URLSearchParams(body).get("user") : [],
  );

test("mentions and direct messages are answered in their threads, once, and a thread is one session", async () => {
  const deliver = open();
  const check = await deliver({ type: "url_verification", challenge: "abc" });
  expect(await check.json()).toEqual({ challenge: "abc" });

  const [mention, direct] = [await slack.mention("is 1 &lt; 2?"), await slack.direct("hello")];
  const twin = { ...direct, event: { ...direct.event, type: "app_mention" } };
  for (const event of [mention, mention, direct, twin]) expect((await deliver(event)).status).toBe(200);
  await Promise.all([replied(mention, ["Here to help."]), replied(direct, ["Here to help."])]);

  await deliver(await slack.mention("and 3?", { thread_ts: mention.event.ts }));
  await replied(mention, ["Here to help.", "Here to help."]);
  expect(sim.runs).toHaveLength(3);
  expect(sim.runs[2].shown).toContain("> is 1 < 2?");
});

test("nothing starts without a fresh signature, or from bots, edits or people who are not listed", async () => {
  const [deliver, deliverToAll] = [open(), open({ users: "workspace" })];
  const event = await slack.mention("hello");
  expect((await deliver(event, { secret: "wrong" })).status).toBe(401);
  expect((await deliver(event, { at: Date.now() - 600_000 })).status).toBe(401);
  await deliver(await slack.mention("hello", { user: "other" }));
  for (const more of [
    { user: "bot" },
    { bot_id: "B1" },
    { subtype: "message_changed" },
    { type: "message" },
    { user_team: "T2" },
  ])
    expect((await deliverToAll(await slack.mention("hello", more))).status).toBe(200);
  await soon(() => expect(whispers().sort()).toEqual([slack.ids.other, slack.ids.asker].sort()));

  const welcome = await slack.mention("hello", { user: "other" });
  await deliverToAll(welcome);
  await replied(welcome, ["Here to help."]);
  expect(sim.runs).toHaveLength(1);
});

test("the sender of a message that is refused is told so", async () => {
  const tooLong = await slack.mention("hello");
  tooLong.event.text = "x".repeat(1_000_001);
  expect((await open()(tooLong)).status).toBe(200);
  await soon(() => expect(whispers()).toEqual([slack.ids.asker]));
});

test("a reply grows as it is written, goes on in a second message, obeys a rate limit and notifies nobody", async () => {
  const seen = Promise.withResolvers<void>();
  const long = "word ".repeat(700).trim();
  sim.script = async (run) => {
    run.text("First <!channel>");
    await seen.promise;
    run.text(`, then\n${long}\n${long}`);
  };
  const updates = () => slack.front.requests.filter(({ path }) => path.endsWith("chat.update"));
  slack.front.intercept = (request) =>
    request === updates()[0] ? new Response("", { status: 429, headers: { "retry-after": "3" } }) : undefined;
  const event = await slack.mention("write");
  await open()(event);
  await replied(event, ["First <\u200b!channel>"]);
  expect((await slack.messages(event))[0].text).toBe("First &lt;!channel&gt;");
  seen.resolve();
  await replied(event, [`First <\u200b!channel>, then\n${long}`, long]);
  expect(updates()[1].at - updates()[0].at).toBeGreaterThanOrEqual(3000);
});

test("an approval has buttons, which work only for an approver and only in their own channel", async () => {
  const deliver = open({}, { "tools/deploy.ts": toolFile('return "deployed";', "needsApproval: true,") });
  sim.script = async (run) => {
    run.text("Deploying.");
    const [result] = await run.call([{ name: "deploy", args: { text: "v2\u202e" } }]);
    run.text(`It is ${result.text}.`);
  };
  const event = await slack.mention("deploy");
  await deliver(event);
  await replied(event, ["Deploying.", "May I use deploy?"]);
  const [, asked] = await slack.messages(event);
  expect(asked.blocks[1].elements[0].elements[0].text).toContain("v2\\u{202e}");

  await deliver(slack.click("asker", asked, "allow"));
  await open()(slack.click("approver", asked, "allow"));
  expect((await api.get("/v1/approvals")).approvals).toHaveLength(1);
  await soon(() => expect(whispers().sort()).toEqual([slack.ids.asker, slack.ids.approver].sort()));

  await deliver(slack.click("approver", asked, "allow"));
  expect((await deliver(slack.click("approver", asked, "deny"))).status).toBe(200);
  await replied(event, ["Deploying.", "May I use deploy?", "It is deployed."]);
  const [, decided] = await slack.messages(event);
  expect(decided.blocks.map(({ type }) => type)).not.toContain("actions");
  expect(decided.blocks.at(-1).elements[0].text).toBe(`Allowed. Decided by ${slack.ids.approver}, through slack.`);
});

test("a question reaches the thread, and the next mention answers it", async () => {
  const deliver = open({}, { "agent.ts": "export default { askUser: true };" });
  sim.script = async (run) => {
    const [answer] = await run.call([{ name: "ask_user", args: { question: "Which one?" } }]);
    run.text(answer.text.includes("Blue") ? "Blue it is." : answer.text);
  };
  const event = await slack.mention("pick");
  await deliver(event);
  const question = "Which one?\n\n_To answer, mention me in this thread._";
  await replied(event, [question]);
  const answer = await slack.mention("Blue", { thread_ts: event.event.ts });
  for (const _ of [1, 2]) await deliver(answer);
  await replied(event, [question, "Blue it is."]);
  expect(sim.runs).toHaveLength(1);
});

test("Socket Mode acknowledges each event, and connects again when it is told to or its settings change", async () => {
  async function deliver(socket, payload) {
    const acknowledged = once(socket, "message");
    socket.send("not JSON");
    socket.send(JSON.stringify({ type: "events_api", envelope_id: payload.event_id, payload }));
    expect(JSON.parse((await acknowledged)[0])).toEqual({ envelope_id: payload.event_id });
  }
  await soon(() => expect(sockets.clients.size).toBe(1));
  const [[first], event] = [sockets.clients, await slack.mention("hello")];
  await deliver(first, event);
  first.send(JSON.stringify({ type: "disconnect", reason: "refresh_requested" }));
  const [second] = await once(sockets, "connection");
  await deliver(second, event);
  await replied(event, ["Here to help."]);

  tree(overSocket({ users: [] }), join(dir, "laptop"));
  const [third] = await once(sockets, "connection");
  await deliver(third, await slack.mention("still?"));
  await soon(() => expect(whispers()).toEqual([slack.ids.asker]));
  expect(sim.runs).toHaveLength(1);
});
