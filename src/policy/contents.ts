// Judges the files that a `grep` or a `delete` reaches through the folder that it names.
import type { Json } from "../core/transcript.ts";
import type { Act } from "./acts.ts";
import { offLimits, type ProtectedPaths, reachesBelow } from "./guard.ts";
import { anyOf } from "./path-patterns.ts";
import { isInside } from "./paths.ts";
import type { Scene } from "./platform.ts";
import type { ToolVerdict, Verdict } from "./policy.ts";
import { pathRestrictions, type Rules, strictest } from "./rules.ts";
import { type Entry, MAX_LEFT_OUT, walk } from "./walk.ts";

const NARROW = "This folder holds a restricted file, so name a narrower path or a glob like *.ts.";

/**
 * A search leaves denied files out, and a deletion is denied for them. Cursor's grep follows links, so the protected
 * paths and explicit rules hold for where they lead. Defaults do not, since many a project links to an interpreter.
 */
export async function verdictOnContents(
  act: Act,
  files: readonly Rules[],
  protectedPaths: ProtectedPaths,
  scene: Scene,
): Promise<ToolVerdict | undefined> {
  const { tool, place } = act;
  if (!place || !reachesBelow(tool)) return undefined;
  const isSearch = tool === "grep";
  const isSearched = nameFilter(act.args.glob);
  const restrictions = files.flatMap((rules) => pathRestrictions(rules, act, scene));
  const met = new Set<Verdict>();
  let trespass: Verdict | undefined;

  function skips(entry: Entry): boolean {
    const { written, real, kind } = entry;
    if (kind === "file" && !isSearched(written)) return false;
    const leaves = kind === "link" && !real.every((path) => isInFolder(path));
    if (leaves && offLimits(tool, entry, protectedPaths, scene)) {
      const reason = `The link ${written} leads to files that belong to the gateway. Name a narrower folder.`;
      trespass ??= { action: "deny", reason };
      return true;
    }
    const names = [...new Set([written, ...real])];
    const verdicts = restrictions.filter(({ test }) => names.some((name) => test(name))).map(({ verdict }) => verdict);
    const verdict = strictest(verdicts);
    if (verdict && (verdict.action === "deny" || kind !== "folder")) met.add(verdict);
    return verdict?.action === "deny";
  }

  const isInFolder = (path: string): boolean => place.real.some((folder) => isInside(path, folder, scene.platform));
  const matters = anyOf(restrictions.map(({ test }) => test));
  const { skipped, isComplete } = await walk(place, { followsLinks: isSearch, matters, skips }, scene.platform);
  const leavesOut = isSearch && isComplete && skipped.length <= MAX_LEFT_OUT;
  const verdict = strictest([
    trespass,
    ...[...met]
      .filter(({ action }) => action === "ask" || !leavesOut)
      .map(({ action, reason = "", endTurn }) => ({
        action,
        reason: `${NARROW} ${reason}`.trim(),
        endTurn: !isSearch && endTurn,
      })),
    isComplete ? undefined : { action: "ask", reason: "This folder is too large to check for restricted files." },
  ]);
  return isSearch && skipped.length > 0 ? { action: "allow", ...verdict, leaveOut: skipped } : verdict;
}

/** Which files a search's glob may select. Only the plainest globs are trusted to leave one out. */
function nameFilter(glob: Json | undefined): (path: string) => boolean {
  const endings = /^(?:\*\*\/)?\*\.(?:(\w+)|\{([\w,]+)\})$/.exec(String(glob).toLowerCase());
  const extensions = (endings?.[1] ?? endings?.[2])?.split(",");
  return (path) => extensions?.some((end) => path.toLowerCase().endsWith(`.${end}`)) ?? true;
}
