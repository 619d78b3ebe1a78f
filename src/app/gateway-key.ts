import { randomUUID } from "node:crypto";
import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { newKey } from "../accounts/keys.ts";
import { failure, hasCode, systemFailure } from "../core/failure.ts";
import { ensureDataDir } from "./data-dir.ts";
import { SHELL, type Shell } from "./shell-line.ts";

/** What clients must present to the gateway. It is not the Cursor credential. */
export interface GatewayKey {
  readonly value: string;
  /** Where it is kept, unless it came from `CARETGATE_API_KEY`. */
  readonly file?: string;
}

/** `CARETGATE_API_KEY`, else the key in the data folder, which is made on first use. */
export function gatewayKey(dataDir: string): GatewayKey {
  const fromEnvironment = process.env.CARETGATE_API_KEY;
  if (fromEnvironment) return { value: checked(fromEnvironment, "CARETGATE_API_KEY") };

  ensureDataDir(dataDir);
  const file = join(dataDir, "api-key");
  try {
    if (!existsSync(file)) createKey(file);
    return { value: checked(readFileSync(file, "utf8"), file), file };
  } catch (caught) {
    throw systemFailure(`keep the gateway's key in ${file}`, caught);
  }
}

/** A link appears whole and never replaces a file, so processes that start together all end up with the first key. */
function createKey(file: string): void {
  const draft = `${file}.${randomUUID()}`;
  writeFileSync(draft, `${newKey()}\n`, { mode: 0o600, flush: true });
  try {
    linkSync(draft, file);
  } catch (caught) {
    if (!hasCode(caught, "EEXIST")) throw caught;
  } finally {
    rmSync(draft);
  }
}

function checked(text: string, source: string): string {
  const key = text.trim();
  if (/^[!-~]+$/.test(key)) return key;
  throw failure(`${source} must hold one key, in ASCII and without spaces. Remove it to have a key made for you.`);
}

/** Gives the key in a shell. It reads the file, since `caretgate` is not on the PATH in a checkout or under npx. */
export function keyExpansion({ file }: GatewayKey, shell: Shell = SHELL): string {
  return file ? shell.contentOf(file) : shell.variable("CARETGATE_API_KEY");
}
