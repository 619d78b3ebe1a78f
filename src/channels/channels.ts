import { once, setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { AgentChannel } from "../agents/definitions/agent.ts";
import type { Inbox } from "../agents/definitions/define-channel.ts";
import { CaretgateError, logIfBug, shuttingDown } from "../core/error.ts";
import { hasCode } from "../core/failure.ts";
import { runUserCode } from "../files/user-code.ts";
import { errorOf, waitAfter } from "./failures.ts";
import { inboxOf } from "./inbox.ts";
import { Outbox } from "./outbox.ts";
import type { ChannelServices } from "./services.ts";

const LOOK_FOR_EDITS_MS = 2000;
/** A connection that has lasted this long was sound, so the next one is made at once. */
const SOUND_MS = 60_000;

/** Serves the channels of every agent: their requests, their connections and their replies. */
export class Channels {
  readonly #services: ChannelServices;
  readonly #closing = new AbortController();
  readonly #outbox: Outbox;
  readonly #running: Promise<void>[] = [];

  constructor(services: ChannelServices) {
    setMaxListeners(0, this.#closing.signal);
    this.#services = services;
    this.#outbox = new Outbox(services, this.#closing.signal);
  }

  /** Takes up the replies that are owed, and opens the channels' connections. */
  async serve(): Promise<void> {
    const { registry, log } = this.#services;
    this.#running.push(this.#outbox.run());
    for (const agent of await registry.names()) {
      for (const { name, disabled, listen } of (await registry.get(agent)).channels) {
        if (disabled) log.warn(`The channel ${agent}/${name} is off: ${disabled}.`);
        else if (listen) this.#running.push(this.#keepListening(agent, name));
      }
    }
  }

  /** The caller is unknown, so no error names another agent or a mistake in this one. */
  async receive(agent: string, name: string, request: Request): Promise<Response> {
    const channel = await this.#find(agent, name).catch(() => {
      throw new CaretgateError("busy", 'The agent cannot be loaded. "caretgate check" says why.');
    });
    if (channel?.disabled) throw new CaretgateError("busy", 'The channel is off. "caretgate check" says why.');
    if (!channel?.receive) throw new CaretgateError("not_found", "No channel takes requests at this address.");
    try {
      const response = await runUserCode<unknown>(channel.file, () =>
        channel.receive?.(request, this.#inbox(agent, name)),
      );
      return response instanceof Response ? response : new Response(null, { status: 202 });
    } catch (caught) {
      throw errorOf(caught);
    }
  }

  /** What is still owed goes out from another node, or after the next start. */
  async close(): Promise<void> {
    this.#closing.abort(shuttingDown());
    await Promise.all(this.#running);
  }

  async #find(agent: string, name: string): Promise<AgentChannel | undefined> {
    try {
      return (await this.#services.registry.get(agent)).channels.find((channel) => channel.name === name);
    } catch (caught) {
      if (hasCode(caught, "not_found")) return undefined;
      throw caught;
    }
  }

  #inbox(agent: string, name: string): Inbox {
    return inboxOf(this.#services, agent, name, (sessionId) => this.#outbox.wake(sessionId));
  }

  async #keepListening(agent: string, name: string): Promise<void> {
    const { log } = this.#services;
    const { signal } = this.#closing;
    for (let failures = 0; !signal.aborted; failures++) {
      const startedAt = Date.now();
      const what = `The channel ${agent}/${name} has no connection.`;
      const error = await this.#listen(agent, name).catch((caught: unknown) => logIfBug(log, errorOf(caught), what));
      if (error) log.warn(`${what} ${error.message}`);
      if (Date.now() - startedAt > SOUND_MS) failures = -1;
      else await sleep(waitAfter(failures, error), undefined, { signal }).catch(() => {});
    }
  }

  /** Ends early if the agent is edited, since that may change who is let in. */
  async #listen(agent: string, name: string): Promise<undefined> {
    const current = (): Promise<AgentChannel | undefined> => this.#find(agent, name).catch(() => undefined);
    const channel = await current();
    const stale = new AbortController();
    const signal = AbortSignal.any([this.#closing.signal, stale.signal]);
    if (signal.aborted) return;
    const watching = setInterval(async () => (await current()) !== channel && stale.abort(), LOOK_FOR_EDITS_MS);
    const ends: Promise<unknown>[] = [once(signal, "abort")];
    if (channel?.listen && !channel.disabled)
      ends.push(runUserCode(channel.file, () => channel.listen?.(this.#inbox(agent, name), signal)));
    try {
      await Promise.race(ends);
    } catch (caught) {
      if (!signal.aborted) throw caught;
    } finally {
      clearInterval(watching);
      stale.abort();
    }
  }
}
