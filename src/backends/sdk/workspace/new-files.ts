import { existsSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { hasBinaryName } from "../../../core/text.ts";
import type { Action } from "./calls.ts";

/**
 * For a write that is about to make a text file: what to run after it, so that the file holds the very text that was
 * judged. The SDK gives a new file the line endings and encoding of others in the project, which breaks a script.
 */
export function keepAsGiven({ name, input: { path, content } }: Action): (() => Promise<void>) | undefined {
  if (name !== "write" || typeof path !== "string" || typeof content !== "string") return undefined;
  if (!content || hasBinaryName(path) || existsSync(path)) return undefined;
  return async () => {
    if (!(await readFile(path)).equals(Buffer.from(content))) await writeFile(path, content);
  };
}
