// A client's `/model` saves the choice in the user's own settings, from where a Cursor name would later be sent to the
// client's vendor. Each launched session keeps a copy of those settings, and puts the model back as it ends.
import { existsSync, readdirSync, rmSync } from "node:fs";
import { basename, extname, join } from "node:path";
import { hashKey } from "../../accounts/keys.ts";
import { ensureDataDir } from "../../app/data-dir.ts";
import { CaretgateError } from "../../core/error.ts";
import { hasCode } from "../../core/failure.ts";
import { SettingsFile } from "../../files/editing/settings-file.ts";
import type { Client, Target } from "./client.ts";
import { isOffered } from "./offer.ts";

export interface SavedChoice {
  /** Puts the user's own model back, if the picker has replaced it. */
  restore(): void;
  /** Removes the copy. */
  release(): void;
}

export function guardSavedChoice(client: Client, { models }: Target, dataDir: string): SavedChoice | undefined {
  const { savedChoice, title } = client;
  const current = savedChoice && SettingsFile.readIfSound(savedChoice.file());
  if (!savedChoice || !current) return undefined;
  const { model, others } = savedChoice;
  const names = models.map(({ name }) => name);
  // Choosing the picker's default removes the setting.
  const isPicked = (saved: unknown): boolean => saved === undefined || isOffered(saved, names);

  // What the file holds now may have been picked in another session that is still open.
  const folder = join(dataDir, "saved-choices", hashKey(current.file).slice(0, 16));
  const [earlier] = copiesInUse(folder);
  const isInherited = earlier !== undefined && isPicked(current.get(...model));
  // An empty copy stands for a file that did not exist.
  const before = isInherited ? new SettingsFile(current.file, earlier.text || undefined) : current;
  const copy = join(folder, process.pid + extname(current.file));
  ensureDataDir(dataDir);
  new SettingsFile(copy, before.text ?? "").save(0o600);

  return {
    release: () => rmSync(copy, { force: true }),
    restore() {
      const after = SettingsFile.readIfSound(before.file);
      const now = after?.get(...model);
      if (!after || now === before.get(...model) || !isPicked(now)) return;
      try {
        after.restored([model, ...others], before).save();
        const next = now === undefined ? "" : " To keep a choice, launch with --model.";
        console.error(`The model in ${after.file} is as it was, for when ${title} runs without Caretgate.${next}`);
      } catch (caught) {
        if (!(caught instanceof CaretgateError)) throw caught;
        console.error(`${caught.message} Take the model ${now} out of it before you run ${title} without Caretgate.`);
      }
    },
  };
}

/** Each copy is named for its session's process. Those of sessions that were killed are removed. */
function copiesInUse(folder: string): SettingsFile[] {
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => /^\d+\.\w+$/.test(name)) : [];
  return names.flatMap((name) => {
    const file = join(folder, name);
    if (!isAlive(Number(basename(name, extname(name))))) rmSync(file, { force: true });
    const copy = SettingsFile.readIfSound(file);
    return copy?.text === undefined ? [] : [copy];
  });
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (caught) {
    return !hasCode(caught, "ESRCH");
  }
}
