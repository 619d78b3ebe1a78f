import { setTimeout as sleep } from "node:timers/promises";

const DELAYS_MS = [250, 1000];

/** Makes up to three tries, with backoff, and gives the outcome of the last. */
export async function withRetries<T>(attempt: () => Promise<T>, shouldRetry: (outcome: T) => boolean): Promise<T> {
  for (const delay of DELAYS_MS) {
    const outcome = await attempt();
    if (!shouldRetry(outcome)) return outcome;
    await sleep(delay);
  }
  return attempt();
}
