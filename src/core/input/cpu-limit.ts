import { createContext, Script } from "node:vm";

const TIME_LIMIT_MS = 1000;

const watched = createContext();
const callWork = new Script("work()");

/** Throws if work that its input can make very slow takes too long. Only `vm` can interrupt running code. */
export function withCpuLimit<T>(work: () => T): T {
  watched.work = work;
  try {
    return callWork.runInContext(watched, { timeout: TIME_LIMIT_MS });
  } finally {
    watched.work = undefined;
  }
}
