import { type AddressInfo, isIPv6 } from "node:net";
import { Gateway } from "../gateway/gateway.ts";
import { createServer } from "../server/server.ts";
import { failure, hasCode, systemFailure } from "./failure.ts";
import { type GatewayKey, gatewayKey } from "./gateway-key.ts";
import type { Settings } from "./settings/table.ts";
import { openUpstream } from "./upstream.ts";

const PRUNE_EVERY_MS = 10 * 60_000;
const LOOPBACK_FOR_WILDCARD: Readonly<Record<string, string>> = { "0.0.0.0": "127.0.0.1", "::": "::1" };

export interface RunningGateway {
  /** The origin at which a client on this machine reaches it, without `/v1`. */
  readonly url: string;
  readonly key: GatewayKey;
  /** Cancels every upstream run, and stops listening. */
  close(): Promise<void>;
}

/** Builds the whole gateway and has it listen. */
export async function startGateway(settings: Settings): Promise<RunningGateway> {
  const key = gatewayKey(settings.dataDir);
  const upstream = await openUpstream(settings);
  const { backend, catalog, store } = upstream;
  const { host, port, maxOpenRuns, allowPrivateImages, corsOrigins, logLevel } = settings;
  const onTrouble = (err: unknown): void => server.log.error({ err }, "the database failed");
  const gateway = new Gateway({
    backend,
    catalog,
    checkpoints: store.checkpoints(settings.demo ? `${backend.name} demo` : backend.name),
    ledger: store.ledger,
    breakers: { dailyTokens: settings["breakers.dailyTokens"], repeatedCalls: settings["breakers.repeatedCalls"] },
    timing: { stallMs: settings.stallTimeout, parkMs: settings.parkTimeout },
    maxOpenRuns: Math.min(maxOpenRuns, backend.maxRuns ?? maxOpenRuns),
    allowPrivateImages,
    onTrouble,
  });
  const server = await createServer({ gateway, catalog, store, apiKey: key.value, corsOrigins, logLevel });
  const prune = (): Promise<void> => store.prune().catch(onTrouble);
  const pruning = setInterval(prune, PRUNE_EVERY_MS);
  await prune();

  async function close(): Promise<void> {
    clearInterval(pruning);
    gateway.close();
    await server.close();
    await upstream.close();
  }

  try {
    await server.listen({ host, port });
  } catch (caught) {
    await close();
    if (hasCode(caught, "EADDRINUSE")) throw failure(`Port ${port} is already in use. Choose another with --port.`);
    throw systemFailure(`listen on ${host}, port ${port}`, caught);
  }
  return { url: originOf(server.server.address() as AddressInfo), key, close };
}

function originOf({ address, port }: AddressInfo): string {
  const host = LOOPBACK_FOR_WILDCARD[address] ?? address;
  return `http://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}
