/** A session's HOME, which lasts as long as the session, and its temporary folder, which lasts as long as its processes. */
import { hash } from "node:crypto";
import { chmod, lstat, mkdir, readdir, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { failure, systemFailure } from "../core/failure.ts";
import { isAbandoned, PROCESS_MARK } from "../core/stale-folders.ts";
import { followLinks } from "../policy/paths.ts";
import { GIT_CONFIG } from "./environment.ts";
import type { SessionFolders } from "./settings.ts";

const OWNER_ONLY = 0o700;
/** A socket's path has about 100 bytes, and programs put theirs in the temporary folder. */
const MAX_TMPDIR_LENGTH = 32;

/** Holds the temporary folders of every session of this user's gateways. */
export function scratchRoot(): string {
  const system = followLinks(tmpdir());
  const isShort = process.platform === "win32" || system.length <= MAX_TMPDIR_LENGTH;
  return join(isShort ? system : followLinks("/tmp"), `caretgate-${process.getuid?.() ?? "shells"}`);
}

/** Holds a session's temporary folder and its sockets. */
export function scratchOf(home: string): string {
  return join(scratchRoot(), PROCESS_MARK + hash("sha256", home).slice(0, 10));
}

export function foldersAt(home: string): SessionFolders {
  return { home: followLinks(home), temp: join(scratchOf(home), "tmp") };
}

export async function makeFolders({ home, temp }: SessionFolders): Promise<void> {
  const root = scratchRoot();
  try {
    await mkdir(root, { recursive: true, mode: OWNER_ONLY });
    const stats = await lstat(root);
    if (process.getuid && (!stats.isDirectory() || stats.uid !== process.getuid())) {
      throw failure(`${root} is not a folder of this user's. Remove it, or set TMPDIR.`);
    }
    await mkdir(temp, { recursive: true, mode: OWNER_ONLY });
    const isNew = await mkdir(home, { recursive: true, mode: OWNER_ONLY });
    if (isNew) await writeFile(join(home, ".gitconfig"), GIT_CONFIG, { flag: "wx" });
  } catch (caught) {
    throw systemFailure("make the session's home and temporary folders", caught);
  }
}

/** Removes what gateways that were killed left behind. */
export async function removeAbandoned(): Promise<void> {
  const root = scratchRoot();
  const stats = await lstat(root).catch(() => undefined);
  if (!stats?.isDirectory() || (process.getuid && stats.uid !== process.getuid())) return;
  for (const name of (await readdir(root)).filter(isAbandoned)) await removeFolder(join(root, name));
}

/** Also removes what a command made read-only, as Go does with its modules. */
export async function removeFolder(path: string): Promise<void> {
  const remove = (): Promise<void> => rm(path, { recursive: true, force: true, maxRetries: 3 });
  await remove().catch(() => makeWritable(path).then(remove));
}

async function makeWritable(folder: string): Promise<void> {
  if (!(await lstat(folder).catch(() => undefined))?.isDirectory()) return;
  await chmod(folder, OWNER_ONLY);
  for (const name of await readdir(folder)) await makeWritable(join(folder, name));
}
