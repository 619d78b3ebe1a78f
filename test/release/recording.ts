// What one release stored, and what it answered as it did so: VERSION/ENGINE.sql and VERSION/ENGINE.json.
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import type { Engine } from "./databases.ts";

const DAY_MS = 86_400_000;

/** What differs from one machine to the next. A recording has a placeholder for each. */
export interface Site {
  readonly dataDir: string;
  readonly agentsDir: string;
  readonly cursorUrl: string;
}

export const VERSIONS = readdirSync(import.meta.dirname).filter((name) => /^\d+\./.test(name));

export const pathOf = (version: string, file = "") => join(import.meta.dirname, version, file);

export function withPlaceholders(text: string, site: Site) {
  return Object.entries(site).reduce((text, [name, value]) => text.replaceAll(value, `{{${name}}}`), text);
}

/** Writes a recording's files and database to `site`, as if the release had stopped there a day or two ago. */
export async function restore(version: string, engine: Engine, site: Site) {
  const read = (ending) => readFileSync(pathOf(version, `${engine.name}.${ending}`), "utf8");
  const days = Math.floor((Date.now() - JSON.parse(read("json")).recordedAt) / DAY_MS) - 1;
  const localise = (text) => later(text, days).replace(/\{\{(\w+)\}\}/g, (_, name) => site[name]);

  const recording = JSON.parse(localise(read("json")));
  writeFolder(site.dataDir, recording.dataFolder);
  writeFolder(site.agentsDir, recording.agentsFolder);
  const database = await engine.create(site.dataDir);
  await database.load(localise(read("sql")));
  return { recording, database };
}

/**
 * Moves every time in milliseconds, and every date, so that nothing is ever past its retention or expiry. Bytes are
 * dumped as unbroken hexadecimal, and so are left alone.
 */
function later(text: string, days: number) {
  const move = (time) => time + days * DAY_MS;
  return text
    .replace(/(?<![\w-])\d{13}(?![\w-])/g, (time) => String(move(Number(time))))
    .replace(/\b\d{4}-\d\d-\d\d(?=[T"'])/g, (date) => new Date(move(Date.parse(date))).toISOString().slice(0, 10));
}

/** Each entry but the database, by its path. A folder has no text, and comes before what it holds. */
export function readFolder(root: string) {
  const paths = readdirSync(root, { recursive: true, withFileTypes: true })
    .filter(({ name }) => !name.startsWith("caretgate.db"))
    .map(({ parentPath, name }) => join(parentPath, name));
  return Object.fromEntries(
    paths.sort().map((path) => {
      const stats = statSync(path);
      const text = stats.isFile() ? readFileSync(path, "utf8") : undefined;
      return [relative(root, path), { mode: (stats.mode & 0o777).toString(8), text }];
    }),
  );
}

function writeFolder(root: string, entries: ReturnType<typeof readFolder>) {
  for (const [path, { mode, text }] of Object.entries(entries)) {
    if (text === undefined) mkdirSync(join(root, path), { mode });
    else writeFileSync(join(root, path), text, { mode });
  }
}
