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
const REFUSED_SHARE = 0.15;

/** The far side of a webhook channel: a service that delivers messages more than once, and refuses some replies. */
export class WebhookService {
  sent = [];
  /** Deliveries wait for this, so that none goes to the address of a gateway that was killed. */
  ready = Promise.resolve();
  #webhook = new Webhook(SECRET);
  /** What has been accepted, by `webhook-id`, in the order of arrival. */
  #replies = new Map();
  #isFlaky = true;

  constructor(rig, seed) {
    this.rig = rig;
    this.seed = seed;
  }

  /** Gives the rig's agent its channel. The gateway starts after this. */
  async install() {
    const random = randomFor(this.seed, "receiver");
    const receiver = createServer(async (request, response) => {
      const body = await text(request).catch(() => undefined);
      if (!body || (this.#isFlaky && random.chance(REFUSED_SHARE))) return void response.writeHead(503).end();
      this.#replies.set(request.headers["webhook-id"], this.#webhook.verify(body, request.headers).data);
      response.end();
    }).unref();
    await once(receiver.listen(0, "127.0.0.1"), "listening");
    const options = { secret: SECRET, replyUrl: `http://127.0.0.1:${(receiver.address() as AddressInfo).port}` };
    mkdirSync(join(this.rig.home, "agents/clerk/channels"));
    writeFileSync(
      join(this.rig.home, "agents/clerk/channels/hook.ts"),
      `import { webhookChannel } from "caretgate/channels"; export default webhookChannel(${JSON.stringify(options)});`,
    );
  }

  /** Sends three messages to each session, until `isOver` says so of the number sent. */
  async send(sender, pauseMs, isOver) {
    const random = randomFor(this.seed, "sender", sender);
    for (let count = 0; !isOver(count); count++) {
      const key = `hook${sender}x${Math.floor(count / 3)}`;
      const tag = `${key}-${count}`;
      const payload = { message: task(tag, 1), key, metadata: { tag } };
      const [turn, ...repeats] = await Promise.all(times(1 + random.below(3), () => this.#deliver(tag, payload)));
      for (const repeat of repeats) assert.deepEqual(repeat, turn);
      this.sent.push({ ...turn, key, tag, payload });
      await sleep(random.below(pauseMs));
    }
  }

  /** Waits for every reply, and checks that each message had one turn. */
  async check() {
    const { sent } = this;
    this.#isFlaky = false;
    for (const { id, turnId, tag, payload } of sent)
      assert.deepEqual(await this.#deliver(tag, payload), { id, turnId });
    await eventually(() => assert.equal(this.#replies.size, sent.length), 2 * PATIENCE_MS);

    const byKey = (items) => Map.groupBy(items, ({ key }) => key);
    const received = byKey(this.#replies.values());
    for (const [key, turns] of byKey(sent)) {
      assert.deepEqual(
        received.get(key).map(({ turnId, metadata }) => [turnId, metadata.tag]),
        turns.map(({ turnId, tag }) => [turnId, tag]),
      );
    }
    const completed = [...this.#replies.values()].filter(({ outcome }) => outcome === "completed");
    for (const { metadata, answer: given } of completed)
      assert.equal(given, answer(metadata.tag, [found(metadata.tag, 0, "hosted")]));
    assert.ok(completed.length > 0, "No turn completed.");
    return `${sent.length} messages each ran once and were answered in order, ${completed.length} completed`;
  }

  /** Sends until it is acknowledged. */
  #deliver(id, payload) {
    return eventually(async () => {
      await this.ready;
      const [body, now] = [JSON.stringify(payload), new Date()];
      const headers = {
        "webhook-id": id,
        "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
        "webhook-signature": this.#webhook.sign(id, now, body),
      };
      const response = await this.rig.fetch("/channels/clerk/hook", body, { headers });
      assert.equal(response.status, 202);
      return response.json();
    });
  }
}
