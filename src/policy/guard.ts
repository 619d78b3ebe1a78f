// What no rule can allow.
import { isId } from "../core/ids.ts";
import { folded, followLinks, isInside, PROC, type ResolvedPath } from "./paths.ts";
import type { Scene } from "./platform.ts";

export interface ProtectedPaths {
  /** Files and folders that can be neither read nor written. */
  readonly secret: readonly string[];
  /** Folders inside those that hold workspaces or home folders. A session's own is left to the rules, and the others stay secret. */
  readonly except: readonly string[];
  readonly readOnly: readonly string[];
}

/** The name under which Cursor's server has a long listing saved, by what looks like any other write. */
const SAVED_LISTING = /[\\/]agent-tools[\\/][0-9a-f-]{36}\.txt$/;

/** Whether a file tool reads the session's own saved output, or saves a listing there. */
export function isOwnOutput(tool: string, { real }: ResolvedPath, { outputDir, platform }: Scene): boolean {
  if (!outputDir) return false;
  const { basename, dirname, join, resolve } = platform.path;
  // If the folder itself were made a link, what it leads to would not be the session's.
  const folder = join(followLinks(resolve(dirname(outputDir)), platform), basename(outputDir));
  const mayUse = (path: string): boolean => onlyReads(tool) || (tool === "write" && SAVED_LISTING.test(path));
  return real.every((path) => isInside(path, folder, platform) && mayUse(path));
}

/** Says why a file tool may not touch a place, if it may not. */
export function offLimits(
  tool: string,
  place: ResolvedPath,
  paths: ProtectedPaths,
  context: Scene,
): string | undefined {
  if (isOwnOutput(tool, place, context)) return undefined;
  const { real } = place;
  const { workspace, home, platform } = context;
  const { basename, dirname, resolve } = platform.path;
  const holds = (folder: string, path: string): boolean => isInside(path, folder, platform);
  const actual = (path: string): string => followLinks(resolve(path), platform);
  // A private workspace is named by its session, and those beside it are other sessions', wherever the agent keeps them.
  const neighbours = workspace && isId(basename(workspace)) ? [dirname(workspace)] : [];
  const isExcepted = workspace && [...paths.except, ...neighbours].some((open) => holds(actual(open), workspace));
  const isOwnHome = home && paths.except.some((open) => holds(actual(open), home));
  const exceptions = [...(isExcepted ? [workspace] : []), ...(isOwnHome ? [home] : [])];
  const covers = (root: string, path: string): boolean =>
    holds(folded(root), folded(path)) && !exceptions.some((open) => holds(root, open) && holds(open, path));

  const changes = tool === "write" || tool === "delete";
  const system = platform.name === "win32" ? [] : [PROC];
  for (const root of [...system, ...paths.secret, ...neighbours, ...(changes ? paths.readOnly : [])].map(actual)) {
    if (real.some((path) => covers(root, path))) return "This path belongs to the gateway, and is off limits.";
    if (reachesBelow(tool) && real.some((path) => holds(folded(path), folded(root)))) {
      return "This folder holds files that belong to the gateway. Name a narrower one.";
    }
  }
  return undefined;
}

/** Whether a built-in tool that is given a folder touches the files in it. */
export function reachesBelow(tool: string): boolean {
  return tool === "grep" || tool === "delete";
}

export function onlyReads(tool: string): boolean {
  return tool === "read" || tool === "grep" || tool === "ls";
}
