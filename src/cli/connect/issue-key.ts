// Makes and removes the named key that a client has to itself.
import { rmSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { hashKey, newKey } from "../../accounts/keys.ts";
import { NO_LIMITS } from "../../accounts/person.ts";
import type { GatewayKey } from "../../app/gateway-key.ts";
import type { Settings } from "../../app/settings/table.ts";
import { openStore } from "../../app/storage.ts";
import { commandLine } from "../../core/advice.ts";
import { failure } from "../../core/failure.ts";
import { OWNER } from "../../core/ids.ts";
import { clientKeyFile, storedClientKey } from "./client-key.ts";
import { writePrivately } from "./private-file.ts";

/** How long another process may take between adding a key and writing its file. */
const SETTLING_MS = 1000;

/** Gives the key that the client has, with its limits, or else a new one. A key that was removed never comes back. */
export async function issueClientKey(settings: Settings, name: string): Promise<Required<GatewayKey>> {
  const store = await openStore(settings);
  const kept = async (): Promise<Required<GatewayKey> | undefined> => {
    const key = storedClientKey(settings.dataDir, name);
    return key && (await store.keys.find({ key_hash: hashKey(key.value) })) ? key : undefined;
  };
  try {
    const fresh = { value: newKey(), file: clientKeyFile(settings.dataDir, name) };
    if (await store.keys.add({ ...NO_LIMITS, owner: OWNER, name }, hashKey(fresh.value))) {
      writePrivately(fresh.file, fresh.value);
      return fresh;
    }
    const key = (await kept()) ?? (await setTimeout(SETTLING_MS).then(kept));
    if (key) return key;
    const remedy = `Remove it with \`${commandLine(`keys remove ${name}`)}\`, and try again`;
    throw failure(`You already have a key named "${name}", whose value is not kept here. ${remedy}.`);
  } finally {
    await store.close();
  }
}

/** A key of the same name that the user has made since is left alone. */
export async function revokeClientKey(settings: Settings, name: string): Promise<void> {
  const stored = storedClientKey(settings.dataDir, name);
  if (!stored) return;
  const store = await openStore(settings);
  try {
    const key = await store.keys.find({ key_hash: hashKey(stored.value) });
    if (key) await store.keys.remove(key);
    rmSync(stored.file);
  } finally {
    await store.close();
  }
}
