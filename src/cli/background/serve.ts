import { ensureDataDir } from "../../app/data-dir.ts";
import { backgroundLog } from "../../app/log-file.ts";
import { type Flags, loadSettings } from "../../app/settings/load.ts";
import { takeLock } from "../../cluster/file-lock.ts";
import { serveUntilStopped } from "../lifetime.ts";
import { backgroundLock, readSaved } from "./state.ts";

const CAP_EVERY_MS = 1000;

/**
 * The process that `start` or the service manager runs, with the log as its standard output and error. It ends with
 * status 0 if the data folder has such a process already.
 */
export async function serveInBackground(flags: Flags, dataDir: string, mode: "background" | "service"): Promise<void> {
  ensureDataDir(dataDir);
  if (!takeLock(backgroundLock(dataDir))) return;
  const log = backgroundLog(dataDir);
  // What agents print, and what a failed start prints, does not pass through the log's own cap.
  log.cap();
  setInterval(() => log.cap(), CAP_EVERY_MS).unref();

  if (mode === "service") Object.assign(process.env, readSaved(dataDir, "service")?.env);
  await serveUntilStopped(loadSettings(flags), { mode, log });
}
