import type { OutgoingHttpHeaders } from "node:http";
import type { FastifyReply } from "fastify";
import { type Frames, Stream, type StreamTiming } from "./stream.ts";

/** A stream of server-sent events. */
export class EventStream extends Stream {
  readonly #reply: FastifyReply;
  #unsent = "";

  constructor(reply: FastifyReply, frames: Frames, timing?: StreamTiming) {
    super(frames, timing);
    this.#reply = reply;
  }

  protected get isBehind(): boolean {
    return this.#reply.raw.writableNeedDrain;
  }

  protected override sendHeaders(): void {
    this.#reply.hijack().raw.writeHead(200, {
      ...(this.#reply.getHeaders() as OutgoingHttpHeaders),
      "content-type": `${this.frames.contentType ?? "text/event-stream"}; charset=utf-8`,
      "cache-control": "no-cache",
      "x-accel-buffering": "no",
    });
  }

  /** What arrived from upstream together leaves together, at the end of this turn of the event loop. */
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
    clearTimeout(this.timer);
    if (this.begun) this.#reply.raw.end(this.#unsent + events);
    this.#unsent = "";
  }

  #send(): void {
    if (!this.#unsent) return;
    this.#reply.raw.write(this.#unsent);
    this.#unsent = "";
    this.timer.refresh();
  }
}

export function whenClientLeaves({ raw }: FastifyReply): AbortSignal {
  const controller = new AbortController();
  if (raw.destroyed) controller.abort();
  raw.once("close", () => raw.writableEnded || controller.abort());
  return controller.signal;
}
