import { join } from "node:path";
import { openRoster } from "../agents/folder/index.ts";
import { Host } from "../agents/host.ts";
import type { Log } from "../agents/services.ts";
import { failure } from "../core/failure.ts";
import { loadPolicyFile } from "../policy/index.ts";
import { LocalNodes } from "../store/local-nodes.ts";
import { createLog } from "./log.ts";
import type { Settings } from "./settings/table.ts";
import { openUpstream, type Upstream } from "./upstream.ts";

export interface Hosting {
  readonly host: Host;
  close(): Promise<void>;
}

export async function openHost(settings: Settings, dir: string, upstream: Upstream, log: Log): Promise<Hosting> {
  const { backend, catalog, store, checkpoints, breakers } = upstream;
  if (!checkpoints)
    throw failure("Hosted agents keep their sessions in the database, so they need storage.keepContent.");
  const { dataDir, policy, configFile } = settings;
  const workspacesDir = join(dataDir, "workspaces");
  const roster = openRoster({
    dir,
    serverPolicy: policy ? await loadPolicyFile(policy) : undefined,
    onError: (err) => log.error({ err }, "a policy function failed"),
    protectedPaths: {
      secret: [dataDir, configFile],
      except: [workspacesDir],
      readOnly: policy ? [dir, policy] : [dir],
    },
  });
  const nodes = new LocalNodes(join(dataDir, "nodes"));
  const host = new Host({
    roster,
    backend,
    catalog,
    store: store.sessions,
    ledger: store.ledger,
    checkpoints,
    nodes,
    breakers,
    stallMs: settings.stallTimeout,
    maxRunning: settings.maxOpenRuns,
    workspacesDir,
    privateHome: join(dataDir, "sdk"),
    log,
  });
  return { host, close: () => host.close().then(() => nodes.close()) };
}

/** Hosts agents without a server. */
export async function hostAlone(settings: Settings, dir: string): Promise<Hosting> {
  const upstream = await openUpstream(settings);
  try {
    const { host, close } = await openHost(settings, dir, upstream, createLog(settings));
    return { host, close: () => close().then(() => upstream.close()) };
  } catch (caught) {
    await upstream.close();
    throw caught;
  }
}
