import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { errorOf } from "./failures.ts";

const AT_ONCE = 4;
const LONGEST_PAUSE_MS = 60 * 60_000;

/** Paces one channel's replies. A rate limit is the whole account's, so when one reply meets it they all wait. */
export class Throttle {
  readonly #limit = pLimit(AT_ONCE);
  #pausedUntil = 0;

  run<T>(work: () => Promise<T>, signal: AbortSignal): Promise<T> {
    return this.#limit(async () => {
      while (this.#pausedUntil > Date.now()) await sleep(this.#pausedUntil - Date.now(), undefined, { signal });
      signal.throwIfAborted();
      return work().catch((caught: unknown) => {
        const pause = Math.min((errorOf(caught).retryAfterSeconds ?? 0) * 1000, LONGEST_PAUSE_MS);
        this.#pausedUntil = Math.max(this.#pausedUntil, Date.now() + pause);
        throw caught;
      });
    });
  }
}
