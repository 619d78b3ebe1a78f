import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { DIALECTS } from "../support/dialects.ts";
import { WebhookService } from "./channel.ts";
import { Chat, everyKindOfChat, typeOfError } from "./chat.ts";
import { randomFor, times } from "./random.ts";
import { eventually } from "./rig.ts";
import { SocketMode } from "./socket.ts";

/** At each of the three points in a step where the model can fail. */
const FAULT_SHARE = 0.02;
const MAX_TRIES = 15;
const WEBHOOK_PAUSE_MS = 4000;
/** Compiled code and bounded caches stay, and so do a few connections upstream. */
const HEAP_SLACK_MB = 30;
const FILE_SLACK = 8;
/** The gateway keeps a client's idle connection for 72 s. */
const SETTLE_MS = 120_000;

const OUTAGES = [
  ["expireTokens"],
  ["expireTokens"],
  ["dropConnections"],
  ["forgetConversations"],
  ["refuseNext", { status: 502, body: "<html>Bad gateway</html>", times: 4 }],
  ["refuseNext", { status: 429, times: 2 }],
];

export async function soak(rig, { seed, seconds, clients }) {
  const service = new WebhookService(rig, seed);
  await service.install();
  await rig.start({ hosts: true, env: { CARETGATE_STALL_TIMEOUT: "5s", CARETGATE_PARK_TIMEOUT: "8s" } });
  await eventually(() => everyKindOfChat(rig));
  // A first hosted turn loads the SDK, which then stays.
  await rig.json("/v1/sessions", { agent: "clerk", message: "Hello", wait: true });
  const before = await rig.levels();
  const tally = { correct: 0, left: 0, errors: {}, byDialect: {} };
  const end = Date.now() + seconds * 1000;
  const isOver = () => Date.now() > end;

  await rig.simulator("misbehave", FAULT_SHARE);
  await Promise.all([
    outages(rig, randomFor(seed, "outages"), Math.max(2000, seconds * 10), isOver),
    service.send(0, WEBHOOK_PAUSE_MS, isOver),
    ...times(clients, (n) => client(rig, n, randomFor(seed, "client", n), tally, isOver)),
  ]);
  await rig.simulator("misbehave", 0);
  const channel = await service.check();

  const after = await eventually(async () => {
    const levels = await rig.levels();
    const isBack =
      levels.runs + levels.upstreamRuns === 0 &&
      levels.children <= before.children &&
      levels.files <= before.files + FILE_SLACK &&
      levels.heapMb <= before.heapMb + HEAP_SLACK_MB;
    assert.ok(isBack, `${JSON.stringify(before)} became ${JSON.stringify(levels)}`);
    return levels;
  }, SETTLE_MS);
  await eventually(() => everyKindOfChat(rig));
  const errors = Object.values(tally.errors).reduce((sum, count) => sum + count, 0);
  assert.ok(tally.correct > errors, `Most requests failed: ${JSON.stringify(tally)}`);
  assert.equal(Object.keys(tally.byDialect).length, DIALECTS.length + 1, `Not all were used: ${JSON.stringify(tally)}`);
  return (
    `${tally.correct} correct ${JSON.stringify(tally.byDialect)}, ${tally.left} disconnects, ${errors} typed errors ${JSON.stringify(tally.errors)}; ` +
    `${channel}; heap ${before.heapMb} to ${after.heapMb} MB, files and sockets ${before.files} to ${after.files}`
  );
}

async function outages(rig, random, everyMs, isOver) {
  for (await sleep(everyMs); !isOver(); await sleep(everyMs)) await rig.simulator(...random.pick(OUTAGES));
}

async function client(rig, n, random, tally, isOver) {
  /** Gives a correct reply, or nothing once the time is up. */
  async function persist(chat) {
    const failures = [];
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      await sleep(random.below(500 * (1 + tries)));
      if (isOver()) return undefined;
      const signal = random.chance(0.08) ? AbortSignal.timeout(random.below(random.pick([30, 300, 2000]))) : undefined;
      try {
        const reply = await chat.ask({ stream: random.chance(0.5), signal });
        tally.correct++;
        tally.byDialect[chat.dialect.name] = (tally.byDialect[chat.dialect.name] ?? 0) + 1;
        // Now and then a reply is lost on its way, and the client asks again.
        if (random.chance(0.95)) return reply;
      } catch (error) {
        failures.push(error.message);
        if (signal?.aborted && !(error instanceof assert.AssertionError)) tally.left++;
        else tally.errors[typeOfError(error)] = (tally.errors[typeOfError(error)] ?? 0) + 1;
      }
    }
    throw new Error(`A request failed ${MAX_TRIES} times in a row: ${failures.join("; ")}`);
  }

  async function converse(chat) {
    // Some clients walk away from their calls.
    while (random.chance(0.95)) {
      const reply = await persist(chat);
      if (!reply) return;
      chat.accept(reply);
      if (!chat.isDone) continue;
      if (random.chance(0.5)) return;
      chat.begin(random.below(5));
    }
  }

  for (let chats = n; !isOver(); chats++) {
    const dialect = DIALECTS[chats % (DIALECTS.length + 1)] ?? new SocketMode();
    await converse(new Chat(rig, dialect, 1 + random.below(9))).finally(() => dialect.close?.());
  }
}
