// Looks through a folder before a tool that reaches the files in it.
import { readdir } from "node:fs/promises";
import type { PathTest } from "./path-patterns.ts";
import { locate, type ResolvedPath } from "./paths.ts";
import type { Platform } from "./platform.ts";

/** How many paths a search can pass over. Each becomes an argument of the program that searches. */
export const MAX_LEFT_OUT = 1000;
const MAX_ENTRIES = 1_000_000;
const VENDORED = /^(\.git|node_modules)$/;

/** What a tool finds in a folder. `written` is its path by way of that folder. */
export interface Entry extends ResolvedPath {
  readonly kind: "file" | "folder" | "link";
}

interface Walk {
  readonly followsLinks: boolean;
  /** Whether files at or below a path matter. Links always do. */
  readonly matters: PathTest;
  /** Says whether the tool is to pass over an entry, and all that is in it. */
  skips(entry: Entry): boolean;
}

interface Folder {
  readonly written: string;
  readonly real: string;
  /** Whether only the links in it are looked at. */
  readonly isIdle: boolean;
}

/** A link that is not skipped, or a folder that is reached a second time. */
interface Passage {
  readonly written: string;
  /** The real place of the entry itself. */
  readonly at: string;
  readonly target: string;
  /** Whether its target is looked through under another name. */
  readonly isAlias: boolean;
}

interface Findings {
  /** The paths to pass over: those that `skips` names, and every other way by which links lead to one of them. */
  readonly skipped: readonly string[];
  /** False if the folder is too large to look through. */
  readonly isComplete: boolean;
}

/** Visits each real folder once, however many links lead to it. */
export async function walk(start: ResolvedPath, how: Walk, platform: Platform): Promise<Findings> {
  const { join } = platform.path;
  const skipped: Pick<Passage, "written" | "at">[] = [];
  const passages: Passage[] = [];
  const visited = new Set(start.real);
  const folders: Folder[] = start.real.map((real) => ({ written: start.written, real, isIdle: false }));
  const linked: (Folder & { readonly at: string })[] = [];
  let seen = 0;

  function enter({ at, ...folder }: Folder & { readonly at: string }): void {
    const { written, real } = folder;
    const isAlias = visited.has(real);
    if (isAlias || at !== real) passages.push({ written, at, target: real, isAlias });
    if (isAlias) return;
    visited.add(real);
    folders.push(folder);
  }

  async function look(folder: Folder): Promise<void> {
    const entries = await readdir(folder.real, { withFileTypes: true }).catch(() => []);
    seen += entries.length;
    for (const entry of entries) {
      const kind = entry.isSymbolicLink() ? "link" : entry.isDirectory() ? "folder" : "file";
      if ((kind === "link" && !how.followsLinks) || (kind === "file" && folder.isIdle)) continue;
      const [written, at] = [join(folder.written, entry.name), join(folder.real, entry.name)];
      const targets = kind === "link" ? targetsOf(at, platform) : [];
      // A name that is not UTF-8 cannot be opened from here, so what lies behind it is unknown.
      const isOpaque = kind !== "file" && entry.name.includes("\uFFFD");
      const isJudged = kind === "link" || !folder.isIdle;
      if (isOpaque || (isJudged && how.skips({ written, real: [...targets, at], kind }))) skipped.push({ written, at });
      else if (kind === "link") linked.push(...targets.map((real) => ({ written, at, real, isIdle: false })));
      else if (kind === "folder") {
        const isIdle = folder.isIdle || VENDORED.test(entry.name) || ![written, at].some((p) => how.matters(p, true));
        if (!isIdle || how.followsLinks) enter({ written, at, real: at, isIdle });
      }
    }
  }

  // Links wait, so that what has a name of its own in the folder is found under that name.
  for (let next = 0; (folders.length > 0 || next < linked.length) && seen <= MAX_ENTRIES; ) {
    const folder = folders.pop();
    const link = folder ? undefined : linked[next++];
    if (folder) await look(folder);
    if (link) enter(link);
  }
  const aliases = passagesTo(skipped, passages, platform).filter(({ isAlias }) => isAlias);
  return { skipped: [...skipped, ...aliases].map(({ written }) => written), isComplete: seen <= MAX_ENTRIES };
}

/** The passages from which one of these entries can be reached, however indirectly. */
function passagesTo(entries: readonly Pick<Passage, "at">[], all: readonly Passage[], platform: Platform): Passage[] {
  const byTarget = Map.groupBy(all, ({ target }) => target);
  const found: Passage[] = [];
  // The set grows as it is read: by each path's folder, and by each link to that path.
  const paths = new Set(entries.map(({ at }) => at));
  for (const path of paths) {
    paths.add(platform.path.dirname(path));
    for (const passage of byTarget.get(path) ?? []) {
      found.push(passage);
      paths.add(passage.at);
    }
  }
  return found;
}

/** Gives none for a link that leads in a circle, which no search can open. */
function targetsOf(link: string, platform: Platform): readonly string[] {
  try {
    return locate(link, link, undefined, platform).real;
  } catch {
    return [];
  }
}
