import type { Finish } from "../../core/dialect.ts";
import { unfinishedSuffix } from "../../core/text.ts";
import { BYTES_PER_TOKEN } from "../../core/usage.ts";

/** Applies stop sequences and the token limit to an answer's text as it streams, since upstream has neither. */
export class Cutoff {
  /** Set once the text has been cut. Nothing more is let through after that. */
  finish: Finish | undefined;
  readonly #stop: readonly string[];
  #bytesLeft: number;
  #held = "";

  constructor(stop: readonly string[], maxTokens = Number.POSITIVE_INFINITY) {
    this.#stop = stop.filter(Boolean);
    this.#bytesLeft = maxTokens * BYTES_PER_TOKEN;
  }

  get held(): string {
    return this.#held;
  }

  /** Returns what may be shown now. What could be the start of a stop sequence is held back. */
  push(text: string): string {
    if (this.finish) return "";
    if (this.#stop.length === 0) return this.#limit(text);

    const pending = this.#held + text;
    const [first] = this.#stop
      .map((sequence) => ({ sequence, at: pending.indexOf(sequence) }))
      .filter(({ at }) => at >= 0)
      .sort((a, b) => a.at - b.at);
    if (first) {
      const shown = this.#limit(pending.slice(0, first.at));
      this.finish ??= { reason: "stop", sequence: first.sequence };
      return shown;
    }
    const safe = pending.length - Math.max(...this.#stop.map((sequence) => unfinishedSuffix(pending, sequence)));
    this.#held = pending.slice(safe);
    return this.#limit(pending.slice(0, safe));
  }

  /** Returns what was held back, once no text can continue it. */
  flush(): string {
    const held = this.#held;
    this.#held = "";
    return this.finish ? "" : this.#limit(held);
  }

  #limit(text: string): string {
    if (this.#bytesLeft === Number.POSITIVE_INFINITY) return text;
    const bytes = Buffer.byteLength(text);
    if (bytes <= this.#bytesLeft) {
      this.#bytesLeft -= bytes;
      return text;
    }
    this.finish = { reason: "length" };
    // `encodeInto` stops before a character that does not fit whole.
    return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(this.#bytesLeft)).read);
  }
}
