import { changes } from "../cluster/nodes.ts";
import { hasCode } from "../core/failure.ts";
import type { OwedReply } from "../store/replies.ts";
import type { ChannelServices } from "./services.ts";
import { Throttle } from "./throttle.ts";
import { TurnReply } from "./turn-reply.ts";

/** Sends, from this node, the replies that are owed and that no other live node has. A session's go out in order. */
export class Outbox {
  readonly #services: ChannelServices;
  readonly #closing: AbortSignal;
  readonly #sending = new Map<string, Promise<void>>();
  readonly #throttles = new Map<string, Throttle>();

  constructor(services: ChannelServices, closing: AbortSignal) {
    this.#services = services;
    this.#closing = closing;
  }

  /** Looks for replies that are due, at once and then every few seconds. Resolves once it has closed. */
  async run(): Promise<void> {
    const { store, nodes, log } = this.#services;
    for await (const _ of changes(nodes, "replies", this.#closing)) {
      try {
        for (const { session_id } of await store.replies.due()) this.wake(session_id);
      } catch (err) {
        log.error({ err }, "the replies that channels owe could not be looked up");
      }
    }
    await Promise.all(this.#sending.values());
  }

  wake(sessionId: string): void {
    if (this.#sending.has(sessionId) || this.#closing.aborted) return;
    const sent = this.#sendAll(sessionId)
      .catch((err: unknown) => {
        const isGone = this.#closing.aborted || hasCode(err, "not_found");
        if (!isGone) this.#services.log.error({ err }, `the replies of ${sessionId} will be taken up again`);
      })
      .finally(() => this.#sending.delete(sessionId));
    this.#sending.set(sessionId, sent);
  }

  async #sendAll(sessionId: string): Promise<void> {
    const { replies } = this.#services.store;
    while (!this.#closing.aborted) {
      const [owed] = await replies.due(sessionId);
      if (!owed || !(await this.#send(owed))) return;
      await replies.remove(owed.turn_id);
    }
  }

  /** Says whether nothing more is owed for the turn. */
  async #send(owed: OwedReply): Promise<boolean> {
    const { registry, store, nodes } = this.#services;
    if (owed.node !== null && owed.node !== nodes.id && (await nodes.isAlive(owed.node))) return false;
    // An agent that is broken or absent here, or a channel that is off, may work later or on another node.
    const agent = await registry.get(owed.agent).catch(() => undefined);
    const channel = agent?.channels.find(({ name }) => name === owed.channel);
    if (!agent || channel?.disabled) return false;
    if (!channel?.on) return true;
    if (!(await store.replies.claim(owed, nodes.id))) return false;
    const throttle = this.#throttles.get(channel.file) ?? new Throttle();
    this.#throttles.set(channel.file, throttle);
    return new TurnReply(this.#services, channel, throttle, owed, this.#closing).send();
  }
}
