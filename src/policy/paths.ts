import { isObscureOnWindows, openedOnMac, openedOnWindows, withoutNamespace } from "./aliases.ts";
import { HOST, type Platform } from "./platform.ts";

const MAX_PATH_LENGTH = 4096;
const MAX_LINKS = 40;

export const PROC = "/proc";

/** Where a path leads. */
export interface ResolvedPath {
  /** Absolute, with its links left as they are. */
  readonly written: string;
  /** Every file that it may open. There are several because tools differ on `link/..`, on `~` and on a final dot. */
  readonly real: readonly string[];
}

export function expandHome(path: string, home = HOST.home()): string {
  return path.replace(/^~(?=$|[\\/])/, () => home);
}

/** Throws if no file can have this path, or if there is no telling which file has. */
export function locate(path: string, from: string, home?: string, platform = HOST): ResolvedPath {
  if (path.length > MAX_PATH_LENGTH || path.includes("\0")) throw new Error("Not a path.");
  const given = platform.name === "win32" ? withoutNamespace(path) : path;
  const own = expandHome(given, platform.home());
  const filesOf = platform.name === "win32" ? filesOnWindows : filesOnPosix;
  const real = [...new Set([own, expandHome(given, home ?? platform.home())])].flatMap((full) =>
    filesOf(full, from, platform),
  );
  return { written: platform.path.resolve(from, own), real: [...new Set(real)] };
}

function filesOnPosix(path: string, from: string, platform: Platform): string[] {
  const { isAbsolute, resolve } = platform.path;
  const files = [resolve(from, path), isAbsolute(path) ? path : `${from}/${path}`].map((full) =>
    followLinks(full, platform),
  );
  if (platform.name !== "darwin") return files;
  const usual = files.map(openedOnMac);
  if (usual.some((file) => isInside(folded(file), "/.vol", platform))) throw new Error("A file named by its number.");
  return usual;
}

function filesOnWindows(path: string, from: string, platform: Platform): string[] {
  const { parse, resolve } = platform.path;
  if (isObscureOnWindows(path)) throw new Error("Not the path of an ordinary file.");
  const full = resolve(from, path);
  // Even a look at another machine's share would sign in to it, before any verdict.
  const isNear = (file: string): boolean => !file.startsWith("\\\\") || isInside(file, parse(from).root, platform);
  return [openedOnWindows(full), full].map((file) => (isNear(file) ? followLinks(file, platform) : file));
}

/** Like `realpath`, but the file need not exist: a write through a dangling link creates the link's target. */
export function followLinks(path: string, platform = HOST): string {
  const { join, parse, resolve, sep } = platform.path;
  const isWindows = platform.name === "win32";
  const ahead: string[] = [];
  let reached = "";

  function goTo(target: string): void {
    const plain = isWindows ? withoutNamespace(target) : target;
    const { root } = parse(plain);
    if (root) reached = resolve(reached, root);
    if (root && isWindows) reached = platform.trueName(reached) ?? reached;
    ahead.unshift(...plain.slice(root.length).replaceAll(sep, "/").split("/"));
  }

  goTo(path);
  // The links in /proc would lead to this process's files, not the tool's.
  for (let links = 0; ahead.length > 0 && reached !== PROC; ) {
    const step = ahead.shift() ?? "";
    const next = join(reached, step);
    const target = platform.readLink(next);
    if (target === undefined) reached = (isWindows && /~\d/.test(step) && platform.trueName(next)) || next;
    else if (++links > MAX_LINKS) throw new Error("Too many links.");
    else goTo(target);
  }
  return join(reached, ...ahead.filter((step) => step !== ".."));
}

/** A folder is inside itself. Both paths are absolute and normalised. */
export function isInside(path: string, folder: string, { name, path: { sep } } = HOST): boolean {
  const [inner, outer] = name === "win32" ? [path.toLowerCase(), folder.toLowerCase()] : [path, folder];
  return (inner + sep).startsWith(outer.endsWith(sep) ? outer : outer + sep);
}

/**
 * Refusals compare paths in this form, since some file systems tell neither letter cases nor Unicode forms apart, take
 * `ſ` for `s`, and skip invisible characters.
 */
export function folded(path: string): string {
  return path
    .replace(/\p{Cf}/gu, "")
    .toUpperCase()
    .toLowerCase()
    .replaceAll("ς", "σ")
    .normalize();
}
