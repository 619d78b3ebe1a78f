// What `connect` did to a client's files, and how to undo it.
import { existsSync, readFileSync } from "node:fs";
import { z } from "zod";
import { failure, systemFailure } from "../../core/failure.ts";
import { SettingsFile } from "../../files/editing/settings-file.ts";
import { isOffered } from "../launch/offer.ts";
import { writePrivately } from "./private-file.ts";

const path = z.array(z.string()).readonly();

const fileChange = z.object({
  file: z.string(),
  /** The whole text before the change. A file that did not exist has none. */
  original: z.string().optional(),
  /** The mode to go back to, if it was changed. */
  mode: z.number().optional(),
  /** The outermost folder that was made for the file. */
  madeFolder: z.string().optional(),
  model: path.optional(),
  edits: z.array(z.object({ path, value: z.unknown() })).readonly(),
});

const connectionRecord = z.object({
  model: z.string(),
  smallModel: z.string().optional(),
  /** The names in the client's picker. */
  offered: z.array(z.string()),
  changes: z.array(fileChange),
});

export type FileChange = z.infer<typeof fileChange>;
export type ConnectionRecord = z.infer<typeof connectionRecord>;

export function readRecord(file: string): ConnectionRecord | undefined {
  if (!existsSync(file)) return undefined;
  try {
    return connectionRecord.parse(JSON.parse(readFileSync(file, "utf8")));
  } catch (caught) {
    if (!(caught instanceof SyntaxError || caught instanceof z.ZodError)) throw systemFailure(`read ${file}`, caught);
    throw failure(`${file} is damaged. Take Caretgate out of the client's settings by hand, and remove that file.`);
  }
}

/** Owner-only, since the client's own settings may hold secrets. */
export function writeDocument(file: string, document: object): void {
  writePrivately(file, JSON.stringify(document, null, 2));
}

/**
 * The file without our changes. A setting that the user has changed since is theirs, and stays, unless it is another
 * model from the picker, which only the gateway can serve.
 */
export function undone(current: SettingsFile, change: FileChange, offered: readonly string[]): SettingsFile {
  const original = new SettingsFile(change.file, change.original);
  const paths = change.edits.filter((edit) => current.has(edit)).map((edit) => edit.path);
  const saved = change.model && current.get(...change.model);
  // The picker's default removes the setting.
  const isPicked = saved === undefined || isOffered(saved, offered);
  return current.restored(change.model && isPicked ? [change.model, ...paths] : paths, original);
}
