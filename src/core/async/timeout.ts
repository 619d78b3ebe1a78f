import { Deadline } from "./deadline.ts";

/**
 * Stops waiting for `work` after `ms`, and gives what `onTimeout` returns or throws. The work itself is not stopped,
 * only left behind. Time asleep does not count.
 */
export async function withTimeout<T, Late = never>(
  ms: number,
  work: T | Promise<T>,
  onTimeout: () => Late | Promise<Late> = () => {
    throw new Error(`it did not finish in ${ms / 1000} s`);
  },
): Promise<T | Late> {
  const late = Promise.withResolvers<void>();
  const deadline = new Deadline(ms, late.resolve);
  return Promise.race([work, late.promise.then(onTimeout)]).finally(() => deadline.clear());
}
