// What a data folder knows of its one gateway in the background. `status` reads it, so this must stay quick to load.
import { readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type GatewayRecord, runningGateways } from "../../app/running.ts";
import type { Flags } from "../../app/settings/load.ts";
import { failure, hasCode, systemFailure } from "../../core/failure.ts";

/** Each is an owner-only JSON file of that name. */
interface Saved {
  /** What `start` was last given, for `restart`. */
  readonly background: { readonly flags: Flags };
  /** It is there while the service is installed. `env` has the variables that may not go in the unit. */
  readonly service: { readonly flags: Flags; readonly env: Readonly<Record<string, string>> };
}

/** The gateway holds this from before it listens until its process ends, so there is never a second one. */
export function backgroundLock(dataDir: string): string {
  return join(dataDir, "background.lock");
}

export function backgroundGateway(dataDir: string): GatewayRecord | undefined {
  return runningGateways(dataDir).find(({ mode }) => mode === "background" || mode === "service");
}

export function savedFile(dataDir: string, name: keyof Saved): string {
  return join(dataDir, `${name}.json`);
}

export function readSaved<Name extends keyof Saved>(dataDir: string, name: Name): Saved[Name] | undefined {
  const file = savedFile(dataDir, name);
  try {
    return { flags: {}, env: {}, ...JSON.parse(readFileSync(file, "utf8").trim()) };
  } catch (caught) {
    if (hasCode(caught, "ENOENT")) return undefined;
    // The parser's own message would quote the file, which can hold keys.
    if (caught instanceof SyntaxError) throw failure(`${file} is not valid JSON. Correct it, or delete it.`);
    throw systemFailure(`read ${file}`, caught);
  }
}

/** Without a value, removes the file. */
export function save<Name extends keyof Saved>(dataDir: string, name: Name, value: Saved[Name] | undefined): void {
  const file = savedFile(dataDir, name);
  try {
    if (value) {
      writeFileSync(`${file}.${process.pid}`, `${JSON.stringify(value, null, 2)}\n`, { mode: 0o600 });
      renameSync(`${file}.${process.pid}`, file);
    } else rmSync(file, { force: true });
  } catch (caught) {
    throw systemFailure(`write ${file}`, caught);
  }
}
