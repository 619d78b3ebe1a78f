// A webhook channel under redeliveries, a failing model, a failing receiver and a kill.
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Webhook } from "standardwebhooks";
import { randomFor, times } from "./random.ts";
import { eventually, PATIENCE_MS } from "./rig.ts";
import { answer, found, task } from "./words.ts";

const SECRET = "c3RyZXNz";
const SENDERS = 4;
const FAULT_SHARE = 0.02;
const REFUSED_SHARE = 0.15;

export async function webhooks(rig, { seed, seconds }) {
  const webhook = new Webhook(SECRET);
  const random = randomFor(seed, "receiver");
  /** What the receiver has accepted, by `webhook-id`, in the order of arrival. */
  const replies = new Map();
  let isFlaky = true;
  const receiver = createServer(async (request, response) => {
    const body = await text(request).catch(() => undefined);
    if (!body || (isFlaky && random.chance(REFUSED_SHARE))) return void response.writeHead(503).end();
    replies.set(request.headers["webhook-id"], webhook.verify(body, request.headers).data);
    response.end();
  }).unref();
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  const options = { secret: SECRET, replyUrl: `http://127.0.0.1:${(receiver.address() as AddressInfo).port}` };
  mkdirSync(join(rig.home, "agents/clerk/channels"));
  writeFileSync(
    join(rig.home, "agents/clerk/channels/hook.ts"),
    `import { webhookChannel } from "caretgate/channels"; export default webhookChannel(${JSON.stringify(options)});`,
  );

  let restarted = Promise.resolve();
  /** Sends until it is acknowledged, as a service would. */
  const deliver = (id, payload) =>
    eventually(async () => {
      await restarted;
      const [body, now] = [JSON.stringify(payload), new Date()];
      const headers = {
        "webhook-id": id,
        "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
        "webhook-signature": webhook.sign(id, now, body),
      };
      const response = await rig.fetch("/channels/clerk/hook", body, { headers });
      assert.equal(response.status, 202);
      return response.json();
    });

  const sent = [];
  const total = Math.max(24, seconds / 2);
  const halfway = Promise.withResolvers<void>();
  async function sender(n) {
    const own = randomFor(seed, "sender", n);
    for (let count = 0; count < total / SENDERS; count++) {
      const key = `hook${n}x${Math.floor(count / 3)}`;
      const tag = `${key}-${count}`;
      const payload = { message: task(tag, 1), key, metadata: { tag } };
      const [turn, ...repeats] = await Promise.all(times(1 + own.below(3), () => deliver(tag, payload)));
      for (const repeat of repeats) assert.deepEqual(repeat, turn);
      sent.push({ ...turn, key, tag, payload });
      if (sent.length >= total / 2) halfway.resolve();
      await sleep(own.below(1000));
    }
  }
  async function killHalfway() {
    await halfway.promise;
    restarted = rig.kill().then(start);
    await restarted;
  }

  const start = () => rig.start({ hosts: true, env: { CARETGATE_STALL_TIMEOUT: "5s" } });
  await start();
  await rig.simulator("misbehave", FAULT_SHARE);
  await Promise.all([killHalfway(), ...times(SENDERS, sender)]);
  isFlaky = false;
  for (const { id, turnId, tag, payload } of sent) assert.deepEqual(await deliver(tag, payload), { id, turnId });
  await eventually(() => assert.equal(replies.size, sent.length), 2 * PATIENCE_MS);

  const byKey = (items) => Map.groupBy(items, ({ key }) => key);
  const received = byKey(replies.values());
  for (const [key, turns] of byKey(sent)) {
    assert.deepEqual(
      received.get(key).map(({ turnId, metadata }) => [turnId, metadata.tag]),
      turns.map(({ turnId, tag }) => [turnId, tag]),
    );
  }
  const completed = [...replies.values()].filter(({ outcome }) => outcome === "completed");
  for (const { metadata, answer: given } of completed)
    assert.equal(given, answer(metadata.tag, [found(metadata.tag, 0, "hosted")]));
  assert.ok(completed.length > 0, "No turn completed.");
  return `${sent.length} messages each ran once and were answered in order; ${completed.length} completed`;
}
