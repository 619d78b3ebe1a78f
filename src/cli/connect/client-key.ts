// The value of a client's named key, of which the database has only the hash. `key` loads this, so it must stay quick.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { GatewayKey } from "../../app/gateway-key.ts";
import { hasCode, systemFailure } from "../../core/failure.ts";

export function clientKeyFile(dataDir: string, client: string): string {
  return join(dataDir, "client-keys", client);
}

export function storedClientKey(dataDir: string, client: string): Required<GatewayKey> | undefined {
  const file = clientKeyFile(dataDir, client);
  try {
    return { value: readFileSync(file, "utf8").trim(), file };
  } catch (caught) {
    if (hasCode(caught, "ENOENT")) return undefined;
    throw systemFailure(`read ${file}`, caught);
  }
}
