import { CaretgateError } from "../../core/error.ts";

/** The size from which a body counts against the shared budget. Smaller ones are always accepted. */
export const LARGE_BYTES = 1024 * 1024;

/** One body's room in the budget. */
export interface Claim {
  /** Throws if there is no room for a body of this size. One that is alone always has room. */
  growTo(bytes: number): void;
  release(): void;
}

/** The memory that large bodies share. */
export class BodyBudget {
  readonly #bytes: number;
  #held = 0;

  constructor(bytes: number) {
    this.#bytes = bytes;
  }

  claim(): Claim {
    let own = 0;
    let isReleased = false;
    const release = (): void => {
      this.#held -= own;
      own = 0;
      isReleased = true;
    };
    const growTo = (bytes: number): void => {
      if (isReleased || bytes < LARGE_BYTES || bytes <= own) return;
      const others = this.#held - own;
      if (others > 0 && others + bytes > this.#bytes) {
        // At once, or the bodies that are arriving beside this one would be refused for it too.
        release();
        throw new CaretgateError("rate_limited", "Too many large requests are under way.", { retryAfterSeconds: 2 });
      }
      this.#held = others + bytes;
      own = bytes;
    };
    return { growTo, release };
  }
}
