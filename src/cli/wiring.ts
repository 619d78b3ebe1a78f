import type { AddressInfo } from "node:net";
import { failure, hasCode, systemFailure } from "../core/failure.ts";
import { OWNER } from "../core/ids.ts";
import { Gateway } from "../gateway/gateway.ts";
import { gatewayPolicy, loadPolicyFile } from "../policy/index.ts";
import { createServer } from "../server/server.ts";
import { originOf } from "./address.ts";
import { type GatewayKey, gatewayKey } from "./gateway-key.ts";
import { openHost } from "./hosting.ts";
import { createLog } from "./log.ts";
import { manifest } from "./manifest.ts";
import type { Settings } from "./settings/table.ts";
import { openUpstream } from "./upstream.ts";

const PRUNE_EVERY_MS = 10 * 60_000;

export interface RunningGateway {
  /** The origin at which a client on this machine reaches it, without `/v1`. */
  readonly url: string;
  readonly key: GatewayKey;
  /** Cancels every upstream run, and stops listening. */
  close(): Promise<void>;
}

/** Builds the whole gateway and has it listen. */
export async function startGateway(settings: Settings): Promise<RunningGateway> {
  const { host, port, maxOpenRuns, allowPrivateImages, corsOrigins } = settings;
  const key = gatewayKey(settings.dataDir);
  const log = createLog(settings);
  const onTrouble = (err: unknown): void => log.error({ err }, "the database failed");
  /** Undone from last to first. */
  const opened: (() => unknown)[] = [];
  const close = async (): Promise<void> => {
    for (const undo of opened.splice(0).reverse()) await undo();
  };

  try {
    const onError = (err: unknown): void => log.error({ err }, "a policy function failed");
    const policy = settings.policy ? gatewayPolicy(await loadPolicyFile(settings.policy), { onError }) : undefined;
    const upstream = await openUpstream(settings);
    opened.push(upstream.close);
    const { backend, catalog, store, checkpoints, breakers } = upstream;
    const prune = (): Promise<void> => store.prune().catch(onTrouble);
    const pruning = setInterval(prune, PRUNE_EVERY_MS);
    opened.push(() => clearInterval(pruning));
    await prune();

    const gateway = new Gateway({
      backend,
      catalog,
      checkpoints,
      ledger: store.ledger,
      breakers,
      policy,
      timing: { stallMs: settings.stallTimeout, parkMs: settings.parkTimeout },
      maxOpenRuns: Math.min(maxOpenRuns, backend.maxRuns ?? maxOpenRuns),
      allowPrivateImages,
      onTrouble,
    });
    const hosting = settings.agents ? await openHost(settings, settings.agents, upstream, log) : undefined;
    const { version } = manifest;
    const server = await createServer({
      gateway,
      catalog,
      store,
      host: hosting?.host,
      apiKey: key.value,
      corsOrigins,
      version,
      log,
    });
    opened.push(
      () => server.close(),
      () => hosting?.close(),
      () => gateway.close(),
    );

    await server.listen({ host, port }).catch((caught: unknown) => {
      if (hasCode(caught, "EADDRINUSE")) throw failure(`Port ${port} is already in use. Choose another with --port.`);
      throw systemFailure(`listen on ${host}, port ${port}`, caught);
    });
    await hosting?.host.serve(OWNER);
    const bound = server.server.address() as AddressInfo;
    return { url: originOf(bound.address, bound.port), key, close };
  } catch (caught) {
    await close();
    throw caught;
  }
}
