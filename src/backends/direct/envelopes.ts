const HEADER_BYTES = 5;
const MAX_MESSAGE_BYTES = 64 * 1024 * 1024;

/** Joins messages into a part of a Connect stream. */
export function enveloped(messages: readonly Uint8Array[]): Buffer {
  const bytes = Buffer.allocUnsafe(messages.reduce((sum, { length }) => sum + HEADER_BYTES + length, 0));
  let at = 0;
  for (const message of messages) {
    at = bytes.writeUInt32BE(message.length, bytes.writeUInt8(0, at));
    bytes.set(message, at);
    at += message.length;
  }
  return bytes;
}

/** Splits a Connect stream into its messages. Each is a view of a larger chunk, so copy what is kept. */
export class Envelopes {
  readonly #deliver: (flags: number, data: Uint8Array) => void;
  #chunks: Buffer[] = [];
  #held = 0;
  #needed = HEADER_BYTES;

  constructor(deliver: (flags: number, data: Uint8Array) => void) {
    this.#deliver = deliver;
  }

  /** Throws at a length that no message has. */
  push(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#held += chunk.length;
    if (this.#held < this.#needed) return;
    const bytes = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    let at = 0;
    for (;;) {
      const left = bytes.length - at;
      this.#needed = HEADER_BYTES + (left < HEADER_BYTES ? 0 : bytes.readUInt32BE(at + 1));
      if (this.#needed > MAX_MESSAGE_BYTES) throw new RangeError("The message is too large.");
      if (left < this.#needed) break;
      this.#deliver(bytes.readUInt8(at), bytes.subarray(at + HEADER_BYTES, at + this.#needed));
      at += this.#needed;
    }
    this.#held = bytes.length - at;
    this.#chunks = this.#held === 0 ? [] : [bytes.subarray(at)];
  }
}
