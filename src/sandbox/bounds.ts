/** Which files a sandbox shows. The one list of rules drives bubblewrap, Seatbelt and the check on file tools. */
import { readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { folded, followLinks, isInside } from "../policy/paths.ts";
import { searchPathOf } from "./environment.ts";
import type { Sandbox, SessionFolders, ShellSettings } from "./settings.ts";
import { programPaths, systemPaths, systemSecrets } from "./system.ts";

export type Access = "none" | "read" | "write";

/** Holds for a file or a whole folder, except where a later rule says otherwise. */
export interface PathRule {
  /** Has no symbolic link in it. */
  readonly path: string;
  readonly access: Access;
}

export interface Link {
  readonly path: string;
  readonly target: string;
}

export interface Bounds {
  /** A folder comes before what is in it. What no rule covers is hidden. */
  readonly rules: readonly PathRule[];
  /** The symbolic links by which those paths were named, such as `/bin`. */
  readonly links: readonly Link[];
}

const MAX_LINKS = 40;

/** Reads the disk, and takes some milliseconds. */
export function boundsOf(settings: ShellSettings, { read, write }: Sandbox, { home, temp }: SessionFolders): Bounds {
  const { workspace, outputDir, hidden } = settings;
  const own = [workspace, home, temp];
  const writable = [...own, ...write].map((path) => followLinks(path));
  // A command could have made such a link, to have the next sandbox show its target.
  const isTrusted = (path: string): boolean =>
    !linksIn(path).some((link) => writable.some((folder) => isInside(link.path, folder)));
  const secret = [...hidden, ...systemSecrets()].map((path) => followLinks(path));
  const ownersHome = followLinks(homedir());
  const programs = programPaths(searchPathOf(settings), isTrusted).filter((path) => {
    const real = followLinks(path);
    return !isInside(ownersHome, real) && !secret.some((folder) => isInside(real, folder));
  });
  const readable = [...systemPaths(), ...programs, outputDir, ...read.filter(isTrusted)];
  const written = [...own, ...write.filter(isTrusted)];

  // Where two rules name the same path, the later one holds.
  const named = new Map<string, Access>([
    [ownersHome, "none"],
    ...readable.map((path) => [followLinks(path), "read"] as const),
    ...written.map((path) => [followLinks(path), "write"] as const),
    ...secret.map((path) => [path, "none"] as const),
    ...own.map((path) => [followLinks(path), "write"] as const),
  ]);
  const rules: PathRule[] = [];
  for (const [path, access] of [...named].sort(([one], [other]) => one.length - other.length)) {
    const around = accessTo({ rules }, path);
    // A rule only adds to the one around it, unless it hides.
    if (access !== around && !(access === "read" && around === "write")) rules.push({ path, access });
  }
  const links = new Map([...readable, ...written].flatMap(linksIn).map((link) => [link.path, link]));
  return { rules, links: [...links.values()] };
}

/** `path` has no symbolic link in it. What is hidden is so in any letter case, since some disks tell none apart. */
export function accessTo({ rules }: Pick<Bounds, "rules">, path: string): Access {
  const covers = (rule: PathRule): boolean =>
    rule.access === "none" ? isInside(folded(path), folded(rule.path)) : isInside(path, rule.path);
  return rules.findLast(covers)?.access ?? "none";
}

/** The writable folders above what is hidden. If one could be renamed, the next sandbox would hide the wrong path. */
export function pinnedFolders(bounds: Bounds): string[] {
  const above = bounds.rules.filter(({ access }) => access === "none").flatMap(({ path }) => foldersAbove(path));
  return [...new Set(above)].filter((folder) => accessTo(bounds, folder) === "write");
}

/** From the root down. */
export function foldersAbove(path: string): string[] {
  const parent = dirname(path);
  return parent === path ? [] : [...foldersAbove(parent), parent];
}

/** Each symbolic link that opening a path would follow. */
function linksIn(path: string): Link[] {
  const links: Link[] = [];
  for (let rest = path; links.length < MAX_LINKS; ) {
    const [link] = [...foldersAbove(rest), rest].flatMap(linkAt);
    if (!link) break;
    links.push(link);
    rest = resolve(dirname(link.path), link.target, `.${rest.slice(link.path.length)}`);
  }
  return links;
}

function linkAt(path: string): Link[] {
  try {
    return [{ path, target: readlinkSync(path) }];
  } catch {
    return [];
  }
}
