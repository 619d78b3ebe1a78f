import { readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, parse, resolve, sep } from "node:path";

const MAX_PATH_LENGTH = 4096;
const MAX_LINKS = 40;

export const PROC = "/proc";

/** Where a path leads. */
export interface ResolvedPath {
  /** Absolute, with its links left as they are. */
  readonly written: string;
  /** Every file that it may open. There are several because tools differ on `link/..` and on `~`. */
  readonly real: readonly string[];
}

export function expandHome(path: string, home = homedir()): string {
  return path.replace(/^~(?=$|[\\/])/, () => home);
}

/** Throws if no file can have this path. */
export function locate(path: string, from: string, home?: string): ResolvedPath {
  if (path.length > MAX_PATH_LENGTH || path.includes("\0")) throw new Error("Not a path.");
  const real = [...new Set([expandHome(path), expandHome(path, home)])]
    .flatMap((full) => [resolve(from, full), isAbsolute(full) ? full : from + sep + full])
    .map(followLinks);
  return { written: resolve(from, expandHome(path)), real: [...new Set(real)] };
}

/** Like `realpath`, but the file need not exist: a write through a dangling link creates the link's target. */
export function followLinks(path: string): string {
  let reached = parse(path).root;
  const ahead = stepsOf(path);
  // The links in /proc would lead to this process's files, not the tool's.
  for (let links = 0; ahead.length > 0 && reached !== PROC; ) {
    const next = join(reached, ahead.shift() ?? "");
    const target = linkTarget(next);
    if (target === undefined) {
      reached = next;
      continue;
    }
    if (++links > MAX_LINKS) throw new Error("Too many links.");
    reached = parse(target).root || reached;
    ahead.unshift(...stepsOf(target));
  }
  return join(reached, ...ahead.filter((step) => step !== ".."));
}

function stepsOf(path: string): string[] {
  return path.slice(parse(path).root.length).replaceAll(sep, "/").split("/");
}

function linkTarget(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}

/** A folder is inside itself. */
export function isInside(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** Refusals compare paths in this form, since some file systems tell neither letter cases nor Unicode forms apart. */
export function folded(path: string): string {
  return path.normalize().toLowerCase();
}
