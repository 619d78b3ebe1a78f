import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { writeFileSync } from "atomically";
import { systemFailure } from "../../core/failure.ts";

/** Writes a file of our own in one step, with a line end. It and any new folder are owner-only. */
export function writePrivately(file: string, text: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    writeFileSync(file, `${text}\n`, { mode: 0o600 });
  } catch (caught) {
    throw systemFailure(`write ${file}`, caught);
  }
}
