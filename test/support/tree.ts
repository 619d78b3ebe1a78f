import { mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { scratchDir } from "./command.ts";

/** Writes files, by their relative paths, into a folder that is new unless one is given. */
export function tree(files: Record<string, string | Buffer>, root = realpathSync(scratchDir())) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return root;
}
