import { CaretgateError } from "../../core/error.ts";
import { SettingsFile } from "../../files/editing/settings-file.ts";
import type { Client, Target } from "./client.ts";
import { isOffered } from "./offer.ts";

/**
 * A client's `/model` saves the choice in the user's own settings, from where a Cursor name would later be sent to the
 * client's vendor. This notes those settings, and gives a function that puts them back.
 */
export function guardSavedChoice({ savedChoice, title }: Client, { models }: Target): (() => void) | undefined {
  if (!savedChoice) return undefined;
  const { model, others } = savedChoice;
  const names = models.map(({ name }) => name);
  const before = SettingsFile.readIfSound(savedChoice.file());

  return () => {
    const after = before && SettingsFile.readIfSound(before.file);
    if (!before || !after) return;
    const [was, now] = [before.get(...model), after.get(...model)];
    // Choosing the picker's default removes the user's own model.
    const isOurs = now === undefined ? !isOffered(was, names) : isOffered(now, names);
    if (now === was || !isOurs) return;
    try {
      after.restored([model, ...others], before).save();
      const next = now === undefined ? "" : " To keep a choice, launch with --model.";
      console.error(`The model in ${after.file} is as it was, for when ${title} runs without Caretgate.${next}`);
    } catch (caught) {
      if (!(caught instanceof CaretgateError)) throw caught;
      console.error(`${caught.message} Take the model ${now} out of it before you run ${title} without Caretgate.`);
    }
  };
}
