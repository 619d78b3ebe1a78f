import type { WebSocket } from "ws";
import { type Frames, Stream, type StreamTiming } from "./stream.ts";

/** How much may wait to be sent before the client counts as behind. */
const HIGH_WATER_BYTES = 64 * 1024;

/** One response's events on a WebSocket. */
export class SocketStream extends Stream {
  readonly #socket: WebSocket;

  constructor(socket: WebSocket, frames: Frames, timing?: StreamTiming) {
    super(frames, timing);
    this.#socket = socket;
  }

  protected get isBehind(): boolean {
    return this.#socket.bufferedAmount > 0;
  }

  write(events: string): Promise<void> | undefined {
    this.timer.refresh();
    sendLines(this.#socket, events);
    return backlog(this.#socket);
  }

  end(events = ""): void {
    clearTimeout(this.timer);
    sendLines(this.#socket, events);
  }
}

/** Sends each line as a message. */
export function sendLines(socket: WebSocket, lines: string): void {
  for (const line of lines.split("\n")) if (line) socket.send(line);
}

/** Returns a promise only if the client is behind. It resolves when the client has caught up, or left. */
export function backlog(socket: WebSocket): Promise<void> | undefined {
  if (socket.bufferedAmount < HIGH_WATER_BYTES) return undefined;
  // A ping leaves after all that was sent before it.
  return new Promise((resolve) => socket.ping(undefined, false, () => resolve()));
}
