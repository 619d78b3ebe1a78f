import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { isInside, locate, type ResolvedPath } from "./paths.ts";

const MAX_ENTRIES = 1_000_000;

/** The symbolic links by which a search of a folder would leave it, however indirectly. Ends with `too many` if cut short. */
export async function* linksOutOf({ real }: ResolvedPath): AsyncGenerator<ResolvedPath | "too many"> {
  const roots = [...real];
  const folders = [...real];
  let seen = 0;
  for (const folder of folders) {
    for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
      if (++seen > MAX_ENTRIES) return yield "too many";
      if (entry.isDirectory()) folders.push(join(folder, entry.name));
      const link = entry.isSymbolicLink() && targetOf(join(folder, entry.name));
      if (!link || link.real.every((path) => roots.some((root) => isInside(path, root)))) continue;
      yield link;
      roots.push(...link.real);
      folders.push(...link.real);
    }
  }
}

/** Gives nothing for a link that leads in a circle, which no search can open. */
function targetOf(link: string): ResolvedPath | undefined {
  try {
    return locate(link, "/");
  } catch {
    return undefined;
  }
}
