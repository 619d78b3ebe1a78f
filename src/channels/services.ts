import type { AgentRegistry } from "../agents/definitions/agent.ts";
import type { Log } from "../agents/services.ts";
import type { Sessions } from "../agents/sessions/sessions.ts";
import type { Nodes } from "../cluster/nodes.ts";
import type { Store } from "../store/store.ts";

/** What channels are served from. */
export interface ChannelServices {
  readonly registry: AgentRegistry;
  /** The owner's, whose authority every channel has. */
  readonly sessions: Sessions;
  readonly store: Pick<Store, "sessions" | "replies">;
  readonly nodes: Nodes;
  readonly log: Log;
}
