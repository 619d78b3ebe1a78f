import { accessSync, constants, existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { gatewayKey } from "../../app/gateway-key.ts";
import type { Settings } from "../../app/settings/table.ts";
import { shellLine } from "../../app/shell-line.ts";
import { openStore } from "../../app/storage.ts";
import { systemFailure } from "../../core/failure.ts";
import { attempt, type Finding, failed, note, type Outcome, ok } from "./finding.ts";

const KEY = "api-key";
const DATABASE = "caretgate.db";
const PRIVATE_FILES = [KEY, "cursor-login.json", DATABASE, `${DATABASE}-wal`];
const NOT_YET = note("will be made on first use");

/** Checks the data folder and the database, without creating either. */
export async function checkDataFolder(settings: Settings): Promise<Finding[]> {
  const { dataDir } = settings;
  const elsewhere = "Put that right, or choose another folder with --data-dir.";
  const restore = "Restore it from a backup, or move it away to start without your history.";
  return [
    { check: "Data folder", ...(await attempt("cannot be written", elsewhere, () => checkFolder(dataDir))) },
    { check: "Gateway key", ...(await attempt("cannot be used", "", () => checkKey(dataDir))) },
    { check: "Database", ...(await attempt("does not open", restore, () => checkDatabase(settings))) },
  ];
}

async function checkFolder(dataDir: string): Promise<Outcome> {
  let nearest = dataDir;
  while (!existsSync(nearest) && nearest !== dirname(nearest)) nearest = dirname(nearest);
  if (!statSync(nearest).isDirectory()) {
    return failed("a file is in its way", `${nearest} is a file. Choose another folder with --data-dir.`);
  }
  try {
    accessSync(nearest, constants.W_OK | constants.X_OK);
  } catch (caught) {
    throw systemFailure(`write in ${nearest}`, caught);
  }
  if (nearest !== dataDir) return NOT_YET;
  // On Windows, a file's mode does not say who can read it.
  if (process.platform === "win32") return ok("writable");

  const modeOf = (name: string): number => statSync(join(dataDir, name), { throwIfNoEntry: false })?.mode ?? 0;
  const exposed = PRIVATE_FILES.filter((name) => modeOf(name) & 0o077);
  if (exposed.length === 0) return ok("writable, and its secrets are owner-only");
  const chmod = shellLine("chmod", "600", ...exposed.map((name) => join(dataDir, name)));
  return failed(`not owner-only: ${exposed.join(", ")}`, `Run: ${chmod}`);
}

async function checkKey(dataDir: string): Promise<Outcome> {
  if (!process.env.CARETGATE_API_KEY && !existsSync(join(dataDir, KEY))) return NOT_YET;
  return ok(gatewayKey(dataDir).file ? "in the data folder" : "from CARETGATE_API_KEY");
}

async function checkDatabase(settings: Settings): Promise<Outcome> {
  if (!settings.databaseUrl && !existsSync(join(settings.dataDir, DATABASE))) return NOT_YET;
  await (await openStore(settings)).close();
  return ok("opens");
}
