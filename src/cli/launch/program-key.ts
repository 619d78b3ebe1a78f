// Chooses the key for a program that `launch` or `exec` starts. With the owner's, it could approve its own work.
import { hashKey } from "../../accounts/keys.ts";
import { type GatewayKey, gatewayKey } from "../../app/gateway-key.ts";
import { runningGateways } from "../../app/running.ts";
import type { Settings } from "../../app/settings/table.ts";
import { storedClientKey } from "../connect/client-key.ts";
import { connectedClients } from "../connect/connections.ts";
import type { ClientName } from "./clients.ts";
import { type Address, acceptsKey } from "./target.ts";

/** A connected client has its own key, with the limits that the user has set on it. The others share one. */
export async function keyForClient(client: ClientName, address: Address, settings: Settings): Promise<GatewayKey> {
  const { dataDir } = settings;
  const given = gatewayKey(dataDir);
  if (!(await isOwners(given, address, settings))) return given;
  const own = connectedClients(dataDir).some((name) => name === client) && storedClientKey(dataDir, client);
  if (own) return own;

  const named = await namedKey("launch", address, settings);
  if (!address.isRunning || (await acceptsKey(address.url, named))) return named;
  if (await acceptsKey(address.url, given)) {
    console.error(
      `The gateway at ${address.url} uses another database, so ${client} gets the owner's key, which can approve ` +
        "agents' work. To give it a named key, set the gateway's database in config.yaml or CARETGATE_DATABASE_URL.",
    );
  }
  return given;
}

export async function keyForProgram(address: Address, settings: Settings): Promise<GatewayKey> {
  const given = gatewayKey(settings.dataDir);
  return (await isOwners(given, address, settings)) ? namedKey("exec", address, settings) : given;
}

/** The database is slow to load, so it is left alone while the gateway accepts the key that is kept. */
async function namedKey(name: string, { url, isRunning }: Address, settings: Settings): Promise<GatewayKey> {
  const kept = storedClientKey(settings.dataDir, name);
  if (kept && isRunning && (await acceptsKey(url, kept))) return kept;
  const { issueClientKey } = await import("../connect/issue-key.ts");
  return issueClientKey(settings, name);
}

/** `CARETGATE_API_KEY` may instead be for a gateway elsewhere, or be a user's key or a named one, with its limits. */
async function isOwners(key: GatewayKey, { url }: Address, settings: Settings): Promise<boolean> {
  if (key.file) return true;
  const isOurs = runningGateways(settings.dataDir).some((gateway) => gateway.url === url);
  if (!isOurs || !(await acceptsKey(url, key))) return false;
  const { openStore } = await import("../../app/storage.ts");
  const store = await openStore(settings);
  try {
    const byHash = { key_hash: hashKey(key.value) };
    return !(await store.users.find(byHash)) && !(await store.keys.find(byHash));
  } finally {
    await store.close();
  }
}
