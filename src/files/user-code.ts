// Keeps a failure that users' code leaves unhandled, such as by a missing `await`, from ending the process.
import { AsyncLocalStorage } from "node:async_hooks";
import { fileURLToPath } from "node:url";

type Reporter = (details: { err: Error }, message: string) => void;
type Emit = (this: unknown, event: string | symbol, ...args: unknown[]) => boolean;

/** A stack frame in a module that `newImporter` loaded. */
const USER_FRAME = /(file:\S+)\?caretgate=\d+:/;

/** The user's file that started the current work. It follows that work into promises, timers and sockets. */
const currentFile = new AsyncLocalStorage<string | undefined>();
let report: Reporter = ({ err }, message) => console.error(`${message}: ${err.stack}`);
let isGuarding = false;

/** Says where such failures go, for the whole process. Until then they go to standard error. */
export function onStrayFailure(reporter: Reporter): void {
  report = reporter;
}

/** Runs code from a user's `file`. What it throws still rejects, and what it leaves unhandled is reported. */
export function runUserCode<T>(file: string, work: () => T | Promise<T>): Promise<T> {
  if (!isGuarding) guardProcess();
  return currentFile.run(file, async () => work());
}

/** Runs our own code for a user's, so that a bug in the work that it starts is not blamed on them. */
export async function runOwnCode<T>(work: () => Promise<T>): Promise<T> {
  // The `await` makes the promise that the caller gets, and may forget, the caller's own.
  return await currentFile.run(undefined, work);
}

/** Wraps a hook or a policy function. What those throw goes to the log, so it is redacted. */
export function guarded<Args extends unknown[], T>(
  file: string,
  callback: ((...args: Args) => T | Promise<T>) | undefined,
): ((...args: Args) => Promise<T>) | undefined {
  if (!callback) return undefined;
  return (...args) => runUserCode(file, () => callback(...args)).catch((caught) => Promise.reject(redacted(caught)));
}

/** An error's class, code and stack frames. Its message and other fields can quote a prompt or a key. */
export function redacted(caught: unknown): Error {
  const { name = typeof caught, code = "" } = caught instanceof Error ? (caught as NodeJS.ErrnoException) : {};
  const error = new Error(`${name}${/^[A-Z_]+$/.test(code) ? ` ${code}` : ""} (its message is not logged)`);
  error.stack = [error.message, ...framesOf(caught)].join("\n");
  return error;
}

function framesOf(caught: unknown): string[] {
  const lines = caught instanceof Error ? String(caught.stack).replace(caught.message, "").split("\n") : [];
  return lines.filter((line) => line.startsWith("    at "));
}

/** Reports a failure if it is a user's, and says whether it was. */
function reportIfStray(caught: unknown): boolean {
  // A listener runs as part of whatever emitted its event, so then only the stack shows whose it is.
  const url = USER_FRAME.exec(framesOf(caught).join("\n"))?.[1];
  const file = currentFile.getStore() ?? (url && fileURLToPath(url));
  if (!file) return false;
  currentFile.run(undefined, report, { err: redacted(caught) }, `${file} left a failure unhandled`);
  return true;
}

/**
 * Takes users' failures out of the process's events, and leaves all others to Node. A listener could not do that: it
 * would switch off Node's own handling, and an embedding program's listeners would still get both kinds. The guard
 * stays for good, as do the modules and their timers.
 */
function guardProcess(): void {
  isGuarding = true;
  const guards = new WeakSet<Emit>();
  let emit: Emit;
  const set = (inner: Emit): void => {
    const guard: Emit = function (event, ...args) {
      const isFailure = event === "unhandledRejection" || event === "uncaughtException";
      return (isFailure && reportIfStray(args[0])) || inner.call(this, event, ...args);
    };
    emit = guards.has(inner) ? inner : guard;
    guards.add(emit);
  };
  set(process.emit as Emit);
  // Packages such as signal-exit assign `process.emit` too, and later put back the one that they saw first.
  Object.defineProperty(process, "emit", { configurable: true, get: () => emit, set });
}
