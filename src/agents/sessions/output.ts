/** The folders in which Cursor saves long and background output for the model, one for each session. */
import { lstat, readdir, rmdir, unlink } from "node:fs/promises";
import { join } from "node:path";
import type { HostOptions } from "../services.ts";

const KEPT_MS = 3 * 24 * 60 * 60 * 1000;

export function outputDirOf({ outputsDir }: HostOptions, sessionId: string): string {
  return join(outputsDir, sessionId);
}

/** Removes what has not changed for three days. It follows no links, and leaves what it cannot remove for next time. */
export async function removeOldOutput(folder: string): Promise<void> {
  for (const name of await readdir(folder).catch(() => [])) await removeIfOld(join(folder, name)).catch(() => {});
}

async function removeIfOld(path: string): Promise<void> {
  const stats = await lstat(path);
  if (stats.isDirectory()) await removeOldOutput(path);
  // A folder that still holds something is not removed.
  if (stats.mtimeMs < Date.now() - KEPT_MS) await (stats.isDirectory() ? rmdir(path) : unlink(path));
}
