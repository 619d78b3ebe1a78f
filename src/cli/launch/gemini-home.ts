// Gemini CLI takes settings from no flag or variable, and from no extra file unless root owns it. So a session gets a
// home of its own, which mirrors the user's: folders are linked, and files are copied in and, if changed, back.
import { cpSync, existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { writeFileSync } from "atomically";
import { systemFailure } from "../../core/failure.ts";
import { type Edit, SettingsFile } from "../../files/editing/settings-file.ts";
import type { Loan } from "./client.ts";

const SETTINGS = "settings.json";

/** Sessions are saved in these, so they are linked from the start. */
const SESSION_FOLDERS = ["tmp", "history"];

/** Mirrors `home` in `folder`, with these changes to its settings. */
export function lendHome(home: string, folder: string, edits: readonly Edit[]): Loan {
  const [own, lent] = [resolve(home, ".gemini"), join(folder, ".gemini")];
  const original = SettingsFile.read(join(own, SETTINGS));
  const changed = original.with(edits);
  const copied = new Map<string, Buffer>();
  const mirror = (from: string, to: string): void => {
    const found = statSync(from, { throwIfNoEntry: false });
    // A junction, unlike a link to a file, needs no privilege on Windows.
    if (found?.isDirectory()) symlinkSync(from, to, "junction");
    if (!found?.isFile()) return;
    const content = readFileSync(from);
    copied.set(to, content);
    writeFileSync(to, content, { mode: found.mode, fsync: false });
  };

  explained(`mirror ${own}`, () => {
    for (const name of SESSION_FOLDERS) mkdirSync(join(own, name), { recursive: true });
    mkdirSync(lent);
    for (const name of readdirSync(own)) mirror(join(own, name), join(lent, name));
    for (const name of [".agents", ".env"]) mirror(resolve(home, name), join(folder, name));
    new SettingsFile(join(lent, SETTINGS), changed.text).save();
  });

  const keepChanges = (): void => {
    for (const name of readdirSync(lent).filter((name) => name !== SETTINGS)) {
      const [from, to] = [join(lent, name), join(own, name)];
      const entry = lstatSync(from);
      if (entry.isDirectory()) cpSync(from, to, { recursive: true });
      if (!entry.isFile() || copied.get(from)?.equals(readFileSync(from))) continue;
      writeFileSync(to, readFileSync(from), existsSync(to) ? {} : { mode: entry.mode });
    }
    const { text } = SettingsFile.read(join(lent, SETTINGS));
    // If the user's own file has changed meanwhile, it wins.
    if (text === changed.text || SettingsFile.read(original.file).text !== original.text) return;
    const paths = edits.map(({ path }) => path);
    const kept = new SettingsFile(original.file, text).restored(paths, original);
    if (kept.text !== original.text) kept.save();
  };
  return {
    env: { GEMINI_CLI_HOME: folder },
    end: () => explained(`save the session's changes in ${own}`, keepChanges),
  };
}

function explained(action: string, work: () => void): void {
  try {
    work();
  } catch (caught) {
    throw systemFailure(action, caught);
  }
}
