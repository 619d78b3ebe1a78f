import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { text as readAll } from "node:stream/consumers";
import { DIALECTS, user } from "../support/dialects.ts";
import { everyKindOfChat } from "./chat.ts";
import { times } from "./random.ts";
import { API_KEY, eventually } from "./rig.ts";
import { flood, floodDelta } from "./words.ts";

/** A reply is ended at 64 MiB. */
const MAX_GROWTH_MB = 80;
const FOLLOWERS = 20;
const SESSION_DELTAS = 12_000;

/** Gives a response of which nothing is being read. */
async function unread(rig, path, body = undefined) {
  const headers = { authorization: `Bearer ${API_KEY}`, accept: "text/event-stream" };
  const sent = request(rig.url + path, { method: body ? "POST" : "GET", headers, agent: false });
  const [response] = await once(sent.end(JSON.stringify(body)), "response");
  assert.equal(response.statusCode, 200);
  return response.on("error", () => {});
}

const eventsIn = (stream) => Array.from(stream.matchAll(/^data: (\{.*)\n/gm), ([, data]) => JSON.parse(data));

function checkFlood(text, tag, deltas) {
  assert.ok(
    text === times(deltas, (index) => floodDelta(tag, index)).join(""),
    "The text is not what the model wrote.",
  );
}

async function growth(rig, before) {
  const grown = (await rig.levels()).heapMb - before.heapMb;
  assert.ok(grown < MAX_GROWTH_MB, `Clients that do not read cost ${grown} MB.`);
  return grown;
}

export async function readers(rig) {
  await rig.start({ hosts: true });
  await everyKindOfChat(rig);
  const before = await rig.levels();
  const forReply = await stuckOnReply(rig, before);
  const forSession = await stuckOnSession(rig, before);
  return `an unread reply of 1 GB held ${forReply} MB, and ${FOLLOWERS} stuck followers of a session ${forSession} MB`;
}

async function stuckOnReply(rig, before) {
  const [{ path, body }] = DIALECTS;
  const stuck = await unread(rig, path, { model: "sim-plain", stream: true, ...body([user(flood("big", 1e6))], {}) });
  await everyKindOfChat(rig);
  await eventually(async () => assert.equal((await rig.simulator("state")).openRuns, 0));
  const grown = await growth(rig, before);
  const events = eventsIn(await readAll(stuck));
  assert.equal(events.pop().error.code, "breaker");
  const text = events.map(({ choices }) => choices[0].delta.content ?? "").join("");
  checkFlood(text, "big", Math.max(1, text.length / 1000));
  return grown;
}

async function stuckOnSession(rig, before) {
  const { id } = await rig.json("/v1/sessions", { agent: "clerk", message: flood("log", SESSION_DELTAS) });
  const follow = () => unread(rig, `/v1/sessions/${id}/events`);
  const early = await Promise.all(times(FOLLOWERS / 2, follow));
  await eventually(async () => assert.equal((await rig.json(`/v1/sessions/${id}`)).status, "idle"));
  const late = await Promise.all(times(FOLLOWERS / 2, follow));
  await everyKindOfChat(rig);
  const grown = await growth(rig, before);

  let stream = "";
  let isSettled = false;
  for await (const chunk of early[0].setEncoding("utf8")) {
    stream += chunk;
    isSettled ||= stream.includes("turn.settled", stream.length - chunk.length - 20);
    if (isSettled && chunk.endsWith("\n\n")) break;
  }
  const events = eventsIn(stream);
  checkFlood(events.map(({ type, text }) => (type === "text" ? text : "")).join(""), "log", SESSION_DELTAS);
  for (const follower of [...early, ...late]) follower.destroy();
  return grown;
}
