// What no rule can allow.
import { basename, dirname, join, resolve } from "node:path";
import { isId } from "../core/ids.ts";
import { folded, followLinks, isInside, PROC, type ResolvedPath } from "./paths.ts";
import type { PolicyContext } from "./policy.ts";

export interface ProtectedPaths {
  /** Files and folders that can be neither read nor written. */
  readonly secret: readonly string[];
  /** Folders inside those that hold workspaces. A session's own is left to the rules, and the others stay secret. */
  readonly except: readonly string[];
  readonly readOnly: readonly string[];
}

/** The name under which Cursor's server has a long listing saved, by what looks like any other write. */
const SAVED_LISTING = /[\\/]agent-tools[\\/][0-9a-f-]{36}\.txt$/;

/** Whether a file tool reads the session's own saved output, or saves a listing there. */
export function isOwnOutput(tool: string, { real }: ResolvedPath, { outputDir }: PolicyContext): boolean {
  if (!outputDir) return false;
  // If the folder itself were made a link, what it leads to would not be the session's.
  const folder = join(followLinks(resolve(dirname(outputDir))), basename(outputDir));
  const mayUse = (path: string): boolean => onlyReads(tool) || (tool === "write" && SAVED_LISTING.test(path));
  return real.every((path) => isInside(path, folder) && mayUse(path));
}

/** Says why a file tool may not touch a place, if it may not. */
export function offLimits(
  tool: string,
  place: ResolvedPath,
  paths: ProtectedPaths,
  context: PolicyContext,
): string | undefined {
  if (isOwnOutput(tool, place, context)) return undefined;
  const { real } = place;
  const { workspace } = context;
  const actual = (path: string): string => followLinks(resolve(path));
  // A private workspace is named by its session, and those beside it are other sessions', wherever the agent keeps them.
  const neighbours = workspace && isId(basename(workspace)) ? [dirname(workspace)] : [];
  const isExcepted = workspace && [...paths.except, ...neighbours].some((open) => isInside(workspace, actual(open)));
  const exceptions = isExcepted ? [workspace] : [];
  const covers = (root: string, path: string): boolean =>
    isInside(folded(path), folded(root)) && !exceptions.some((open) => isInside(open, root) && isInside(path, open));

  const changes = tool === "write" || tool === "delete";
  for (const root of [PROC, ...paths.secret, ...neighbours, ...(changes ? paths.readOnly : [])].map(actual)) {
    if (real.some((path) => covers(root, path))) return "This path belongs to the gateway, and is off limits.";
    if (reachesBelow(tool) && real.some((path) => isInside(folded(root), folded(path)))) {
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
