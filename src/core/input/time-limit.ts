import { createContext, Script } from "node:vm";

const TIME_LIMIT_MS = 1000;

const watched = createContext();
const callWork = new Script("work()");

/** Throws if work that its input can make very slow takes too long. Only `vm` can interrupt running code. */
export function withinTimeLimit<T>(work: () => T): T {
  watched.work = work;
  try {
    return callWork.runInContext(watched, { timeout: TIME_LIMIT_MS });
  } finally {
    watched.work = undefined;
  }
}

/** Rejects if a user's code has not settled in time. That code cannot be stopped, only left behind. */
export async function settledWithin<T>(ms: number, work: T | Promise<T>): Promise<T> {
  const { promise: late, reject } = Promise.withResolvers<never>();
  const timer = setTimeout(() => reject(new Error(`it did not finish in ${ms / 1000} s`)), ms);
  try {
    return await Promise.race([work, late]);
  } finally {
    clearTimeout(timer);
  }
}
