import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { Checkpoint, Resume } from "../../core/backend.ts";
import { CaretgateError } from "../../core/error.ts";
import type { Tool } from "../../core/transcript.ts";
import { Session, type SessionOptions } from "./session.ts";

interface PoolOptions extends SessionOptions {
  readonly maxProcesses: number;
  readonly idleMs: number;
}

const RETRY_AFTER_SECONDS = 5;

/** Every process. A session is in the hands of a run, or idle until its conversation goes on, or the one spare. */
export class Pool {
  readonly #options: PoolOptions;
  /** Includes those that are on their way out. */
  readonly #all = new Set<Session>();
  /** By the checkpoint that names each, longest idle first. */
  readonly #idle = new Map<string, { readonly session: Session; readonly expiry: NodeJS.Timeout }>();
  #spare: Session | undefined;
  #lastHadTools = false;
  #closed = false;

  constructor(options: PoolOptions) {
    this.#options = options;
  }

  /** A session that has had no turn. */
  take(tools: readonly Tool[]): Session {
    const spare = this.#spare;
    if (spare && !spare.isOver && isDeepStrictEqual(spare.tools, tools)) {
      this.#spare = undefined;
      return spare;
    }
    if (this.#isFull) spare?.close();
    if (this.#isFull) this.#endLongestIdle();
    if (!this.#isFull) return this.#start(tools);
    const message = `All ${this.#options.maxProcesses} processes of Cursor's CLI are in use (see acp.maxProcesses).`;
    throw new CaretgateError("busy", message, { retryAfterSeconds: RETRY_AFTER_SECONDS });
  }

  /** A session moves on with each turn and cannot be forked, so a checkpoint is good for one run. */
  resume({ state }: Resume, tools: readonly Tool[]): Session {
    const name = Buffer.from(state).toString();
    const session = this.#idle.get(name)?.session;
    if (!session || session.isOver || !isDeepStrictEqual(session.tools, tools)) {
      throw new CaretgateError("conversation_lost", "No process of Cursor's CLI holds this turn with these tools.");
    }
    this.#wake(name);
    return session;
  }

  keep(session: Session): Checkpoint {
    const name = randomUUID();
    const expiry = setTimeout(() => this.#wake(name)?.close(), this.#options.idleMs).unref();
    this.#idle.set(name, { session, expiry });
    return { state: Buffer.from(name), blobs: new Map() };
  }

  /**
   * Readies a spare for the next conversation. The slow part of a start is opening the session, which fixes its tools,
   * so the spare gets those of the latest conversation: a client sends the same ones each time.
   */
  warm(tools: readonly Tool[]): void {
    // One request without tools is likely to be a client's aside, such as for a title.
    const isAside = tools.length === 0 && this.#lastHadTools;
    this.#lastHadTools = tools.length > 0;
    const spare = this.#spare;
    if (spare && !spare.isOver && (isAside || isDeepStrictEqual(spare.tools, tools))) return;
    spare?.close();
    // The spare may never be used, so the most recent idle conversation is not ended to make room for it.
    if (this.#isFull && this.#idle.size > 1) this.#endLongestIdle();
    this.#spare = this.#isFull || this.#closed ? undefined : this.#start(tools);
  }

  /** Any live session, for questions about the account. It stays in the pool. */
  any(): Session {
    const [oldest] = this.#live;
    if (oldest) return oldest;
    this.#spare = this.#start([]);
    return this.#spare;
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const name of this.#idle.keys()) this.#wake(name);
    for (const session of this.#all) session.close();
    await Promise.all(Array.from(this.#all, ({ gone }) => gone));
  }

  get #live(): Session[] {
    return [...this.#all].filter(({ isOver }) => !isOver);
  }

  get #isFull(): boolean {
    return this.#live.length >= this.#options.maxProcesses;
  }

  #start(tools: readonly Tool[]): Session {
    if (this.#closed) throw new CaretgateError("busy", "The gateway is shutting down.");
    const leaving = this.#all.size < this.#options.maxProcesses ? [] : [...this.#all].filter(({ isOver }) => isOver);
    const session = new Session(this.#options, tools, Promise.all(leaving.map(({ gone }) => gone)));
    this.#all.add(session);
    void session.gone.then(() => this.#all.delete(session));
    return session;
  }

  #endLongestIdle(): void {
    for (const name of this.#idle.keys()) if (this.#isFull) this.#wake(name)?.close();
  }

  #wake(name: string): Session | undefined {
    const idle = this.#idle.get(name);
    this.#idle.delete(name);
    clearTimeout(idle?.expiry);
    return idle?.session;
  }
}
