import { failure } from "../../core/failure.ts";
import { nearest } from "../../files/mistakes.ts";
import { readText } from "../../files/text.ts";
import { parseYaml } from "../../files/yaml.ts";
import { SETTING_NAMES, type SettingName } from "./table.ts";
import { fold } from "./values.ts";

/** A value that is not yet checked, under its key as the file spells it. */
interface Entry {
  readonly key: string;
  readonly value: unknown;
}

const NAMES = new Map(SETTING_NAMES.map((name) => [fold(name), name]));

export function readSettingsFile(path: string): Map<SettingName, Entry> {
  const entries = new Map<SettingName, Entry>();

  function readGroup(group: unknown, prefix: string): void {
    if (group === null) return;
    if (typeof group !== "object" || Array.isArray(group)) {
      throw failure(`${path}: ${prefix.slice(0, -1) || "the file"} must hold lines of the form "key: value".`);
    }
    for (const [ownKey, value] of Object.entries(group)) {
      const key = prefix + ownKey;
      const name = NAMES.get(fold(key));
      if (name) {
        const earlier = entries.get(name);
        if (earlier) throw failure(`${path}: ${earlier.key} and ${key} are the same setting. Keep one of them.`);
        entries.set(name, { key, value });
      } else if ([...NAMES.keys()].some((known) => known.startsWith(`${fold(key)}.`))) {
        readGroup(value, `${key}.`);
      } else {
        throw failure(`${path}: ${JSON.stringify(key)} is not a setting. ${suggestionFor(key)}`);
      }
    }
  }

  readGroup(parseYaml(path, readText(path)).value, "");
  return entries;
}

function suggestionFor(key: string): string {
  if (fold(key).endsWith("apikey"))
    return "Keys are read from the environment only: CARETGATE_API_KEY, CURSOR_API_KEY.";
  // Comparing last parts also finds a key that has lost or gained indentation.
  const leaf = (name: string): string => fold(name.slice(name.lastIndexOf(".") + 1));
  const candidates = SETTING_NAMES.flatMap((name) => [name, ...name.split(".", 1)]);
  const meant = nearest(leaf(key), candidates.map(leaf));
  return meant
    ? `Did you mean ${candidates.find((name) => leaf(name) === meant)}?`
    : `The settings are ${SETTING_NAMES.join(", ")}.`;
}
