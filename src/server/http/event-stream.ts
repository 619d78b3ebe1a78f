import type { OutgoingHttpHeaders } from "node:http";
import type { FastifyReply } from "fastify";

export interface StreamTiming {
  /** How long the headers may wait for the first output. */
  readonly holdMs: number;
  readonly keepAliveMs: number;
}

const STREAM_TIMING: StreamTiming = { holdMs: 60_000, keepAliveMs: 10_000 };

export interface Frames {
  readonly contentType?: string | undefined;
  open(): string;
  keepAlive(): string;
}

/** A stream of server-sent events that begins as late as it can, so that an early failure keeps its HTTP status. */
export class EventStream {
  readonly #reply: FastifyReply;
  readonly #frames: Frames;
  readonly #keepAliveMs: number;
  #timer: NodeJS.Timeout;
  #begun = false;
  #unsent = "";

  constructor(reply: FastifyReply, frames: Frames, { holdMs, keepAliveMs } = STREAM_TIMING) {
    this.#reply = reply;
    this.#frames = frames;
    this.#keepAliveMs = keepAliveMs;
    this.#timer = setTimeout(() => this.begin(), holdMs);
  }

  get begun(): boolean {
    return this.#begun;
  }

  /** Sends the headers and the opening events, unless that has been done. */
  begin(): void {
    if (this.#begun) return;
    this.#begun = true;
    const { raw } = this.#reply.hijack();
    raw.writeHead(200, {
      ...(this.#reply.getHeaders() as OutgoingHttpHeaders),
      "content-type": `${this.#frames.contentType ?? "text/event-stream"}; charset=utf-8`,
      "cache-control": "no-cache",
      "x-accel-buffering": "no",
    });
    clearTimeout(this.#timer);
    this.#timer = setInterval(() => {
      if (!raw.writableNeedDrain) void this.write(this.#frames.keepAlive());
    }, this.#keepAliveMs);
    void this.write(this.#frames.open());
  }

  /**
   * What arrived from upstream together leaves together, at the end of this turn of the event loop. Returns a promise
   * only if the client is behind. It resolves when the client has caught up, or left.
   */
  write(events: string): Promise<void> | undefined {
    if (!events) return undefined;
    const { raw } = this.#reply;
    if (!this.#unsent) setImmediate(() => this.#send());
    this.#unsent += events;
    if (this.#unsent.length >= raw.writableHighWaterMark) this.#send();
    if (!raw.writableNeedDrain) return undefined;
    return new Promise((resolve) => {
      const done = (): void => {
        raw.off("drain", done).off("close", done);
        resolve();
      };
      raw.on("drain", done).on("close", done);
    });
  }

  /** Ends the stream if it has begun. Otherwise the reply is still free for an ordinary response. */
  end(events = ""): void {
    clearTimeout(this.#timer);
    if (this.#begun) this.#reply.raw.end(this.#unsent + events);
    this.#unsent = "";
  }

  #send(): void {
    if (!this.#unsent) return;
    this.#reply.raw.write(this.#unsent);
    this.#unsent = "";
    this.#timer.refresh();
  }
}

export function whenClientLeaves({ raw }: FastifyReply): AbortSignal {
  const controller = new AbortController();
  if (raw.destroyed) controller.abort();
  raw.once("close", () => raw.writableEnded || controller.abort());
  return controller.signal;
}
