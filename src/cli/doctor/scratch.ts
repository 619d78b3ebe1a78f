import { mkdtempSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { SETTINGS, type Settings } from "../../app/settings/table.ts";
import { openUpstream, type Upstream } from "../../app/upstream.ts";
import { withTimeout } from "../../core/async/timeout.ts";
import { CaretgateError } from "../../core/error.ts";
import { systemFailure } from "../../core/failure.ts";

/** The user's account, opened on a temporary folder. It neither depends on their data nor leaves anything there. */
export interface Scratch {
  readonly folder: string;
  /** Their data folder is inside `folder`. */
  readonly settings: Settings;
  readonly upstream: Upstream;
  /** Aborts when the process is told to stop. */
  readonly signal: AbortSignal;
  /** Adds something to close before the backend is, however the work ends. */
  onClose(close: () => unknown): void;
}

const REACH_MS = 45_000;
const CLOSE_MS = 5000;

/** The user's own limits and policy would fail probes for reasons that say nothing of Cursor. */
const UNRESTRICTED = {
  databaseUrl: undefined,
  policy: undefined,
  maxOpenRuns: SETTINGS.maxOpenRuns.initial,
  "acp.maxProcesses": SETTINGS["acp.maxProcesses"].initial,
  "breakers.dailyTokens": 0,
  "breakers.repeatedCalls": 0,
  "storage.keepContent": true,
  "storage.retention": SETTINGS["storage.retention"].initial,
  "storage.maxSize": SETTINGS["storage.maxSize"].initial,
} satisfies Partial<Settings>;

export async function withScratch<T>(given: Settings, work: (scratch: Scratch) => Promise<T>): Promise<T> {
  const folder = scratchFolder();
  const settings = { ...given, ...UNRESTRICTED, dataDir: join(folder, "data") };
  const opening = inTime(openUpstream(settings));
  const closers: (() => unknown)[] = [() => opening.then((upstream) => upstream.close())];
  const close = async (): Promise<void> => {
    // A failure to open is reported below, and one to close changes no finding.
    for (const undo of closers.splice(0).reverse())
      await withTimeout(CLOSE_MS, Promise.resolve().then(undo)).catch(() => {});
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  };
  const stop = new AbortController();
  let interrupted: Promise<never> | undefined;
  const interrupt = (signal: NodeJS.Signals): void => {
    stop.abort();
    interrupted ??= close().then(() => process.exit(128 + constants.signals[signal]));
  };
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt).on("SIGHUP", interrupt);
  try {
    const upstream = await opening;
    return await work({ folder, settings, upstream, signal: stop.signal, onClose: (undo) => closers.push(undo) });
  } finally {
    await (interrupted ?? close());
    await interrupted;
    process.off("SIGINT", interrupt).off("SIGTERM", interrupt).off("SIGHUP", interrupt);
  }
}

/** Gives up on a question to Cursor that is not a run. */
export function inTime<T>(work: Promise<T>): Promise<T> {
  const late = new CaretgateError("timeout", `Cursor gave no answer in ${REACH_MS / 1000} s.`);
  return withTimeout<T>(REACH_MS, work, () => Promise.reject(late));
}

function scratchFolder(): string {
  try {
    return mkdtempSync(join(tmpdir(), "caretgate-doctor-"));
  } catch (caught) {
    throw systemFailure(`make a folder in ${tmpdir()}`, caught);
  }
}
