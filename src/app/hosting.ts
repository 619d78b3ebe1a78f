import { join, resolve } from "node:path";
import type { Team } from "../accounts/team.ts";
import { openRegistry, withDefaultRoots } from "../agents/definitions/registry.ts";
import { Host } from "../agents/host.ts";
import type { Log } from "../agents/services.ts";
import { Channels } from "../channels/channels.ts";
import { LocalNodes } from "../cluster/local-nodes.ts";
import type { Cluster } from "../cluster/nodes.ts";
import { failure } from "../core/failure.ts";
import { OWNER } from "../core/ids.ts";
import { loadPolicyFile } from "../policy/index.ts";
import type { Runs } from "../runs/runs.ts";
import { Shells } from "../sandbox/shells.ts";
import { createLog } from "./log.ts";
import type { Settings } from "./settings/table.ts";
import { joinCluster } from "./storage.ts";
import { openUpstream, runsOf, teamOf, type Upstream } from "./upstream.ts";

export interface Hosting {
  readonly host: Host;
  /** Only a gateway serves them. */
  readonly channels: Channels;
  close(): Promise<void>;
}

interface AloneOptions {
  /** Takes the place of the owner's Cursor credential. */
  readonly cursorKey?: string;
  /** Folders that the owner has opened. They are the `workspaceRoots` of any agent that names none. */
  readonly openFolders?: ReadonlySet<string> | undefined;
}

interface Parts extends Pick<AloneOptions, "openFolders"> {
  readonly upstream: Upstream;
  readonly team: Team;
  readonly cluster: Cluster | undefined;
  readonly runs: Runs;
  readonly log: Log;
}

export async function openHost(settings: Settings, dir: string, parts: Parts): Promise<Hosting> {
  const { upstream, team, cluster, runs, log } = parts;
  const { store, checkpoints } = upstream;
  if (!checkpoints)
    throw failure("Hosted agents keep their sessions in the database, so they need storage.keepContent.");
  const { dataDir, policy, configFile } = settings;
  const workspacesDir = join(dataDir, "workspaces");
  const homesDir = join(dataDir, "homes");
  const registry = openRegistry({
    dir,
    serverPolicy: policy ? await loadPolicyFile(policy) : undefined,
    onError: (err) => log.error({ err }, "a policy function failed"),
    protectedPaths: {
      secret: [dataDir, configFile],
      except: [workspacesDir, homesDir],
      readOnly: policy ? [dir, policy] : [dir],
    },
  });
  const nodes = cluster ?? new LocalNodes(join(dataDir, "nodes"));
  const host = new Host({
    registry: parts.openFolders ? withDefaultRoots(registry, parts.openFolders) : registry,
    team,
    store: store.sessions,
    runs,
    nodes,
    workspacesDir,
    outputsDir: join(dataDir, "output"),
    shells: new Shells({
      homesDir,
      hidden: [dataDir, configFile, dir, ...(policy ? [policy] : [])].map((path) => resolve(path)),
      onError: (err) => log.error({ err }, "a session's temporary folder could not be removed"),
    }),
    log,
  });
  const channels = new Channels({ registry, sessions: host.sessionsOf(OWNER), store, nodes, log });
  async function close(): Promise<void> {
    await channels.close();
    await host.close();
    if (!cluster) await nodes.close();
  }
  return { host, channels, close };
}

/** Hosts agents without a server. */
export async function hostAlone(
  settings: Settings,
  dir: string,
  { cursorKey, openFolders }: AloneOptions = {},
): Promise<Hosting> {
  const log = await createLog(settings);
  const upstream = await openUpstream(settings, log, cursorKey);
  const team = teamOf(upstream, { hasGuests: true });
  const sinks = {
    ledger: upstream.store.ledger,
    onTrouble: (err: unknown) => log.error({ err }, "the database failed"),
  };
  let cluster: Cluster | undefined;
  const closeRest = async (): Promise<void> => {
    await Promise.all([team.close(), cluster?.close()]);
    await upstream.close();
  };
  try {
    cluster = await joinCluster(settings, upstream.store);
    await upstream.store.ledger.priceUnpriced(upstream.prices).catch(sinks.onTrouble);
    const runs = runsOf(settings, upstream, team, { sinks, log });
    const { close, ...hosting } = await openHost(settings, dir, { upstream, team, cluster, runs, log, openFolders });
    return { ...hosting, close: () => close().then(closeRest) };
  } catch (caught) {
    await closeRest();
    throw caught;
  }
}
