import { join, relative, resolve } from "node:path";
import { actsOf } from "./acts.ts";
import { followLinks, isInside } from "./paths.ts";
import { HOST } from "./platform.ts";
import type { PolicyContext, ToolUse } from "./policy.ts";

/** A path that leads through a symbolic link, and the file that it really names. Both are absolute. */
export interface LinkTarget {
  readonly path: string;
  readonly target: string;
}

/**
 * The real targets of a built-in call's path, or of a shell line's redirections, where those lead through links. A link
 * to the workspace itself does not count. Throws only for a call that every policy denies.
 */
export function linkTargets(use: ToolUse, context: PolicyContext): LinkTarget[] {
  const given = resolve(context.workspace ?? "/");
  const workspace = followLinks(given);
  const links = actsOf(use, { ...context, workspace, platform: HOST }).flatMap(({ place }) => {
    if (!place) return [];
    const { written: path, real } = place;
    const apparent = isInside(path, given) ? join(workspace, relative(given, path)) : path;
    return real.filter((target) => relative(target, apparent) !== "").map((target) => ({ path, target }));
  });
  return [...new Map(links.map((link) => [JSON.stringify(link), link])).values()];
}
