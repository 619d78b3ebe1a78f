import { readFileSync } from "node:fs";
import { closest, distance } from "fastest-levenshtein";
import { parse } from "yaml";
import { failure, hasCode, systemFailure } from "../failure.ts";
import { SETTING_NAMES, type SettingName } from "./table.ts";
import { YAML_OPTIONS } from "./values.ts";

/** A value that is not yet checked, under its key as the file spells it. */
interface Entry {
  readonly key: string;
  readonly value: unknown;
}

/** `dataDir`, `data-dir` and `DATA_DIR` are one key. */
function fold(key: string): string {
  return key.toLowerCase().replace(/[\s_-]/g, "");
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

  readGroup(parseYaml(path), "");
  return entries;
}

function parseYaml(path: string): unknown {
  const source = readText(path);
  try {
    return parse(source, YAML_OPTIONS);
  } catch (caught) {
    if (hasCode(caught, "MULTIPLE_DOCS"))
      throw failure(`${path}: holds several YAML documents. Remove the extra "---".`);
    // The first line has the problem and its position. The rest quotes the file.
    const [problem = ""] = (caught as Error).message.split("\n");
    throw failure(`${path}: not valid YAML. ${problem.replace(/:$/, "")}.`);
  }
}

function readText(path: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
  } catch (caught) {
    if (hasCode(caught, "ERR_ENCODING_INVALID_ENCODED_DATA"))
      throw failure(`${path}: not UTF-8 text. Save it as UTF-8.`);
    throw systemFailure(`read ${path}`, caught);
  }
}

function suggestionFor(key: string): string {
  if (fold(key).endsWith("apikey"))
    return "Keys are read from the environment only: CARETGATE_API_KEY, CURSOR_API_KEY.";
  // Comparing last parts also finds a key that has lost or gained indentation.
  const leaf = (name: string): string => fold(name.slice(name.lastIndexOf(".") + 1));
  const candidates = SETTING_NAMES.flatMap((name) => [name, ...name.split(".", 1)]);
  const nearest = closest(leaf(key), candidates.map(leaf));
  return distance(leaf(key), nearest) <= Math.max(2, nearest.length / 3)
    ? `Did you mean ${candidates.find((name) => leaf(name) === nearest)}?`
    : `The settings are ${SETTING_NAMES.join(", ")}.`;
}
