// Gives one turn's events to its channel's handlers, from where the last attempt stopped.
import type { AgentChannel } from "../agents/definitions/agent.ts";
import type { ReplyHandler } from "../agents/definitions/define-channel.ts";
import { textOf } from "../agents/sessions/history.ts";
import { withTimeout } from "../core/async/timeout.ts";
import { logIfBug } from "../core/error.ts";
import type { NewEvent, SessionEvent } from "../core/session.ts";
import type { JsonObject } from "../core/transcript.ts";
import { runUserCode } from "../files/user-code.ts";
import type { OwedReply } from "../store/replies.ts";
import { errorOf, waitAfter } from "./failures.ts";
import type { ChannelServices } from "./services.ts";
import type { Throttle } from "./throttle.ts";

/** A short answer is whole by then, and takes one message. */
const FIRST_TEXT_MS = 500;
/** Slack allows about one update a second. */
const TEXT_EVERY_MS = 1500;
const HANDLER_TIMEOUT_MS = 2 * 60_000;
const GIVE_UP_MS = 3 * 86_400_000;

export class TurnReply {
  readonly #services: ChannelServices;
  readonly #channel: AgentChannel;
  readonly #throttle: Throttle;
  readonly #signal: AbortSignal;
  readonly #owed: OwedReply;
  #state: string | null;
  #failures: number;
  #metadata: JsonObject | undefined;
  /** The events that the turn's text is made of. */
  readonly #said: NewEvent[] = [];

  constructor(
    services: ChannelServices,
    channel: AgentChannel,
    throttle: Throttle,
    owed: OwedReply,
    signal: AbortSignal,
  ) {
    this.#services = services;
    this.#channel = channel;
    this.#throttle = throttle;
    this.#signal = signal;
    this.#owed = owed;
    this.#state = owed.state;
    this.#failures = owed.failures;
  }

  /** Says whether the turn has been answered to its end. If not, the rest is still owed. */
  async send(): Promise<boolean> {
    const { session_id, turn_id, position, seq } = this.#owed;
    const handlers = this.#channel.on ?? {};
    const left = new AbortController();
    const signal = AbortSignal.any([this.#signal, left.signal]);
    const events = this.#services.sessions.follow(session_id, { after: position - 1, signal })[Symbol.asyncIterator]();
    let next = events.next();
    let unsent: SessionEvent | undefined;
    let dueAt = 0;
    try {
      for (;;) {
        const result = await (unsent ? withTimeout(Math.max(0, dueAt - Date.now()), next, () => undefined) : next);
        if (result?.done) return false;
        const event = result?.value;
        if (event) next = events.next();
        // Its failure is met when it is awaited, which may be after a slow handler.
        next.catch(() => {});
        if (event && event.turnId !== turn_id) continue;

        const isOwed = event && event.seq > seq && event.type in handlers && !isSubagentText(event);
        const isLast = event?.type === "turn.settled";
        if (unsent && (isLast ? !isOwed : !event || (isOwed && event.type !== "text"))) {
          if (!(await this.#hand(unsent))) return false;
          [unsent, dueAt] = [undefined, Date.now() + TEXT_EVERY_MS];
        }
        if (!event) continue;
        this.#note(event);
        if (isOwed && event.type === "text") [unsent, dueAt] = [event, dueAt || Date.now() + FIRST_TEXT_MS];
        else if (isOwed && !(await this.#hand(event))) return false;
        if (isLast) return true;
      }
    } finally {
      left.abort();
      await events.return?.();
    }
  }

  #note(event: SessionEvent): void {
    if (event.type === "turn.queued") this.#metadata = event.metadata;
    if (event.type === "text" || event.type === "answer.rejected") this.#said.push(event);
    if (event.type === "tool.started") this.#said.push({ ...event, args: {} });
  }

  /** Says whether to go on. A failure that may pass leaves the event for a later attempt. */
  async #hand(event: SessionEvent): Promise<boolean> {
    const { store, nodes, log } = this.#services;
    const { turn_id, session_id, agent } = this.#owed;
    try {
      const state = await this.#throttle.run(() => this.#call(event), this.#signal);
      if (state !== undefined) this.#state = JSON.stringify(state);
    } catch (caught) {
      if (this.#signal.aborted) return false;
      const what = `The channel ${agent}/${this.#channel.name} could not send ${event.type} of ${session_id}.`;
      const error = logIfBug(log, errorOf(caught), what);
      const wait = waitAfter(this.#failures, error);
      const willRetry = (error.retryable || error.code === "internal") && Date.now() < event.at + GIVE_UP_MS;
      const cause = error.code === "internal" ? "Its handler threw an error." : error.message;
      log.warn(`${what} ${cause} ${willRetry ? `It tries again in ${Math.ceil(wait / 1000)} s.` : "It has given up."}`);
      if (willRetry) {
        await store.replies.save(turn_id, nodes.id, { failures: this.#failures + 1, retry_at: Date.now() + wait });
        return false;
      }
    }
    this.#failures = 0;
    return store.replies.save(turn_id, nodes.id, { seq: event.seq, state: this.#state, failures: 0 });
  }

  async #call(event: SessionEvent): Promise<unknown> {
    const { file, on } = this.#channel;
    const { session_id, turn_id, key, node } = this.#owed;
    const handler = (on as Record<string, ReplyHandler<unknown>>)[event.type];
    const over = new AbortController();
    const reply = {
      sessionId: session_id,
      turnId: turn_id,
      key,
      metadata: this.#metadata,
      text: textOf(this.#said),
      state: this.#state === null ? undefined : JSON.parse(this.#state),
      isRetry: node !== null,
      signal: over.signal,
    };
    const stopped = Promise.withResolvers<never>();
    const stop = (): void => stopped.reject(this.#signal.reason);
    this.#signal.addEventListener("abort", stop);
    try {
      const handled = runUserCode<unknown>(file, () => handler?.(event, reply));
      return await withTimeout(HANDLER_TIMEOUT_MS, Promise.race([handled, stopped.promise]));
    } finally {
      this.#signal.removeEventListener("abort", stop);
      over.abort();
    }
  }
}

function isSubagentText({ type, subagent }: SessionEvent): boolean {
  return type === "text" && subagent !== undefined;
}
