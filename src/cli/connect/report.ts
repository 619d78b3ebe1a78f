import { styleText } from "node:util";
import type { Path } from "../../files/editing/format.ts";
import type { SettingsFile } from "../../files/editing/settings-file.ts";

const LONGEST_VALUE = 200;

/** Names a file, and lists those of these settings that differ between two versions of it. */
export function changesIn(before: SettingsFile, after: SettingsFile, paths: readonly Path[]): string {
  const lines = paths.flatMap((path) => {
    const [was, now] = [before.get(...path), after.get(...path)];
    if (JSON.stringify(was) === JSON.stringify(now)) return [];
    const name = path.join(".");
    return [
      ...(was === undefined ? [] : [styleText("red", `  - ${name} = ${shown(name, was)}`)]),
      ...(now === undefined ? [] : [styleText("green", `  + ${name} = ${shown(name, now)}`)]),
    ];
  });
  const verb =
    before.text === after.text
      ? "No change to"
      : before.text === undefined
        ? "Made"
        : after.text === undefined
          ? "Removed"
          : "Changed";
  return [`${verb} ${after.file}`, ...lines].join("\n");
}

/** Hides what may be a secret: the value of a variable that is named like one, and any that lies within a table. */
function shown(name: string, value: unknown): string {
  const isSecret = (key: string): boolean => /(key|token|headers|secret)$/i.test(key);
  if (isSecret(name) && value !== "") return "(hidden)";
  const text = JSON.stringify(value, (key, inner) => (isSecret(key) ? "(hidden)" : inner));
  return text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text;
}
