// Reads a folder that an agent can change at any moment, without ever being led out of it.
import { constants, createWriteStream } from "node:fs";
import { type FileHandle, open, readlink, realpath, writeFile } from "node:fs/promises";
import { sep } from "node:path";
import { pipeline } from "node:stream/promises";

/** macOS's flag that refuses a link in any part of a path. */
const O_NOFOLLOW_ANY = 0x2000_0000;
const NO_LINK = process.platform === "darwin" ? O_NOFOLLOW_ANY : constants.O_NOFOLLOW;
/** The codes which say that a path does not lead to the kind of file that was wanted. */
const NOT_A_FILE = ["ENOENT", "ENOTDIR", "ELOOP", "EISDIR", "EINVAL", "ENXIO", "EOPNOTSUPP", "ENAMETOOLONG"];

export interface PlainFile {
  readonly handle: FileHandle;
  readonly size: number;
  readonly mode: number;
}

/** A name as Git gives it need not be UTF-8, so it stays bytes. */
export function pathIn(folder: string, name: Buffer | string): Buffer {
  const parts = Buffer.from(name).toString("latin1").replaceAll("/", sep);
  return Buffer.concat([Buffer.from(folder + sep), Buffer.from(parts, "latin1")]);
}

/** Gives nothing, and does not call `use`, unless the absolute `path` is a plain file with no link on the way to it. */
export async function withPlainFile<T>(path: Buffer, use: (file: PlainFile) => Promise<T>): Promise<T | undefined> {
  // Without O_NONBLOCK, a named pipe would hold a thread for ever.
  const handle = await open(path, constants.O_RDONLY | constants.O_NONBLOCK | NO_LINK).catch(ifNotThere);
  if (!handle) return undefined;
  try {
    const stats = await handle.stat();
    if (!stats.isFile() || !(await isAt(handle, path))) return undefined;
    return await use({ handle, size: stats.size, mode: stats.mode });
  } finally {
    await handle.close();
  }
}

/** Up to `maxBytes` from its start. */
export function readPlainFile(path: Buffer, maxBytes: number): Promise<Buffer | undefined> {
  return withPlainFile(path, async ({ handle, size }) => {
    const { buffer, bytesRead } = await handle.read(Buffer.alloc(Math.min(size, maxBytes)));
    return buffer.subarray(0, bytesRead);
  });
}

/** Copies no more than the size that it had when it was opened. Of its mode, only the right to run it is kept. */
export async function copyTo(target: Buffer | string, file: PlainFile, signal: AbortSignal): Promise<void> {
  const mode = file.mode & 0o100 ? 0o700 : 0o600;
  if (file.size === 0) return writeFile(target, "", { mode });
  await pipeline(file.handle.createReadStream({ end: file.size - 1 }), createWriteStream(target, { mode }), { signal });
}

export function ifNotThere(caught: NodeJS.ErrnoException): undefined {
  if (!NOT_A_FILE.includes(caught.code ?? "")) throw caught;
}

/** A folder can be swapped for a link and back, so it is the open file that is asked where it is. */
async function isAt({ fd }: FileHandle, path: Buffer): Promise<boolean> {
  if (process.platform === "darwin") return true;
  const real = process.platform === "linux" ? readlink(`/proc/self/fd/${fd}`, "buffer") : realpath(path, "buffer");
  return path.equals(await real);
}
