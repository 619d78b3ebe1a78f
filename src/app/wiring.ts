import { randomUUID } from "node:crypto";
import type { AddressInfo } from "node:net";
import type { DestinationStream } from "pino";
import { systemFailure } from "../core/failure.ts";
import { OWNER } from "../core/ids.ts";
import { Gateway } from "../gateway/gateway.ts";
import type { Policy } from "../policy/policy.ts";
import { Traffic } from "../server/http/traffic.ts";
import { Metrics } from "../server/metrics.ts";
import { createServer } from "../server/server.ts";
import { listenFailure, originOf } from "./address.ts";
import { DIALECTS } from "./dialects.ts";
import { type GatewayKey, gatewayKey } from "./gateway-key.ts";
import { createLog } from "./log.ts";
import { manifest } from "./manifest.ts";
import { type Mode, recordGateway } from "./running.ts";
import type { Settings } from "./settings/table.ts";
import { joinCluster } from "./storage.ts";
import { openUpstream, runsOf, teamOf, warmUp } from "./upstream.ts";

const PRUNE_EVERY_MS = 10 * 60_000;

export interface RunningGateway {
  /** Names its record in the data folder. */
  readonly id: string;
  /** The origin at which a client on this machine reaches it, without `/v1`. */
  readonly url: string;
  readonly key: GatewayKey;
  /** Takes no new work, and resolves when what was under way has finished or been handed over. */
  drain(): Promise<unknown>;
  /** Cancels every upstream run, and stops listening. */
  close(): Promise<void>;
}

/** Builds the whole gateway, has it listen, and records its address in the data folder. */
export async function startGateway(
  settings: Settings,
  logTo?: DestinationStream,
  mode: Mode = "foreground",
): Promise<RunningGateway> {
  const { allowPrivateImages, webSearch, corsOrigins, demo } = settings;
  const key = gatewayKey(settings.dataDir);
  const log = await createLog(settings, logTo);
  const onTrouble = (err: unknown): void => log.error({ err }, "the database failed");
  const onError = (err: unknown): void => log.error({ err }, "a policy function failed");
  /** Undone from last to first. */
  const opened: (() => unknown)[] = [];
  const close = async (): Promise<void> => {
    for (const undo of opened.splice(0).reverse()) await undo();
  };

  try {
    const policy = settings.policy ? await loadPolicy(settings.policy, onError) : undefined;
    const upstream = await openUpstream(settings, log);
    const { backend, store } = upstream;
    const team = teamOf(upstream);
    opened.push(upstream.close, () => team.close());
    const cluster = await joinCluster(settings, store);
    const prune = (): Promise<void> => store.prune().catch(onTrouble);
    const pruning = setInterval(prune, PRUNE_EVERY_MS);
    opened.push(
      () => cluster?.close(),
      () => clearInterval(pruning),
    );
    await prune();
    await store.ledger.priceUnpriced(upstream.prices).catch(onTrouble);

    const metrics = new Metrics().withProcess();
    const sinks = { ledger: store.ledger, observer: metrics, onTrouble };
    const runs = runsOf(settings, upstream, team, { sinks, nodeId: cluster?.id, log });
    const gateway = new Gateway({ runs, policy, parkMs: settings.parkTimeout, allowPrivateImages, webSearch });
    const hosting = settings.agents
      ? await (await import("./hosting.ts")).openHost(settings, settings.agents, { upstream, team, cluster, runs, log })
      : undefined;
    const host = hosting?.host;
    const agentModels =
      host && new (await import("../channels/models/agent-models.ts")).AgentModels(store.bookmarks, gateway, log);
    const traffic = new Traffic();
    const about = { version: manifest.version, backend: backend.name, demo };
    const server = await createServer({
      dialects: DIALECTS,
      gateway,
      runs,
      team,
      store,
      host,
      agentModels,
      channels: hosting?.channels,
      cluster,
      metrics,
      traffic,
      apiKey: key.value,
      corsOrigins,
      about,
      log,
    });
    opened.push(
      () => server.close(),
      () => runs.close(),
      () => hosting?.close(),
    );

    await server.listen({ host: settings.host, port: settings.port }).catch((caught: unknown) => {
      throw listenFailure(settings.host, settings.port, caught);
    });
    const { address, port } = server.server.address() as AddressInfo;
    const url = originOf(address, port);
    if (cluster && !settings.advertiseUrl && ["0.0.0.0", "::"].includes(address)) {
      log.warn(`This node advertises ${url}, which other machines cannot reach. Set --advertise-url.`);
    }
    await cluster?.advertise(settings.advertiseUrl ?? url);
    await host?.serve(OWNER);
    await hosting?.channels.serve();
    await warmUp(upstream, log);
    const id = randomUUID();
    try {
      // It is withdrawn last, so whoever waits for that finds the port and the database free.
      opened.unshift(recordGateway(settings.dataDir, { id, mode, url, ...about }));
    } catch (err) {
      // Without its record, nothing could stop a gateway that has no terminal.
      if (mode === "background" || mode === "service") throw systemFailure(`write in ${settings.dataDir}`, err);
      log.warn({ err }, "the gateway's address could not be recorded, so other commands will not find it");
    }
    return { id, url, key, close, drain: () => Promise.all([traffic.drain(), host?.drain()]) };
  } catch (caught) {
    await close();
    throw caught;
  }
}

async function loadPolicy(file: string, onError: (error: unknown) => void): Promise<Policy> {
  const { gatewayPolicy, loadPolicyFile } = await import("../policy/index.ts");
  return gatewayPolicy(await loadPolicyFile(file), { onError });
}
