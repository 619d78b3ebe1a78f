import type { FastifyBaseLogger } from "fastify";
import type { Team } from "../accounts/team.ts";
import type { Host } from "../agents/host.ts";
import type { Channels } from "../channels/channels.ts";
import type { AgentModels } from "../channels/models/agent-models.ts";
import type { Cluster } from "../cluster/nodes.ts";
import type { Dialects } from "../core/dialect.ts";
import type { Gateway } from "../gateway/gateway.ts";
import type { Runs } from "../runs/runs.ts";
import type { Store } from "../store/store.ts";
import type { StreamTiming } from "./http/stream.ts";
import type { Traffic } from "./http/traffic.ts";
import type { Metrics } from "./metrics.ts";

/** What the routes are served from. */
export interface ServerOptions {
  readonly dialects: Dialects;
  readonly gateway: Gateway;
  readonly runs: Runs;
  readonly team: Team;
  readonly store: Store;
  readonly host?: Host | undefined;
  /** Present with the host. */
  readonly agentModels?: AgentModels | undefined;
  readonly channels?: Channels | undefined;
  readonly cluster?: Cluster | undefined;
  readonly metrics: Metrics;
  readonly traffic: Traffic;
  /** The owner's gateway key. */
  readonly apiKey: string;
  readonly corsOrigins: readonly string[];
  readonly about: { readonly version: string; readonly backend: string; readonly demo: boolean };
  readonly log: FastifyBaseLogger;
  readonly streamTiming?: StreamTiming;
}
