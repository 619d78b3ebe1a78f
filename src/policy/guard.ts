// What no rule can allow.
import { basename, dirname, resolve } from "node:path";
import { isId } from "../core/ids.ts";
import { folded, followLinks, isInside, PROC, type ResolvedPath } from "./paths.ts";

export interface ProtectedPaths {
  /** Files and folders that can be neither read nor written. */
  readonly secret: readonly string[];
  /** Folders inside those that hold workspaces. A session's own is left to the rules, and the others stay secret. */
  readonly except: readonly string[];
  readonly readOnly: readonly string[];
}

/** Says why a file tool may not touch a place, if it may not. */
export function offLimits(
  tool: string,
  { real }: ResolvedPath,
  paths: ProtectedPaths,
  workspace: string | undefined,
): string | undefined {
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
