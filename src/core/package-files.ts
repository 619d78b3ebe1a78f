// The build joins modules into chunks, so no module can tell from its own URL where another file is.
import { createRequire } from "node:module";
import { dirname, extname, join } from "node:path";

/** The folder that has this package's `package.json`. */
export const PACKAGE_ROOT: string = dirname(createRequire(import.meta.url).resolve("caretgate/package.json"));

/** A module that keeps a file of its own, by its path under `src/`. `scripts/bundle.config.js` lists them. */
export function entryFile(name: string): string {
  const extension = extname(import.meta.url);
  return join(PACKAGE_ROOT, extension === ".ts" ? "src" : "dist", name + extension);
}
