import type { Principal } from "../accounts/account.ts";
import type { Team } from "../accounts/team.ts";
import type { Nodes } from "../cluster/nodes.ts";
import type { Runs } from "../runs/runs.ts";
import type { Shells } from "../sandbox/shells.ts";
import type { SessionStore } from "../store/sessions.ts";
import type { AgentRegistry } from "./definitions/agent.ts";
import type { ToolContext } from "./definitions/define.ts";
import type { Journal } from "./sessions/journal.ts";
import type { FolderLocks } from "./sessions/locks.ts";

export interface Log {
  info(message: string): void;
  warn(message: string): void;
  error(details: { err: unknown }, message: string): void;
}

export interface HostOptions {
  readonly registry: AgentRegistry;
  readonly team: Team;
  readonly store: SessionStore;
  readonly runs: Runs;
  readonly nodes: Nodes;
  /** Where private workspaces go, for agents that set no `cwd`. */
  readonly workspacesDir: string;
  /** Holds a folder of saved output for each session. */
  readonly outputsDir: string;
  readonly shells: Shells;
  readonly log: Log;
}

/** What the parts of the host share. */
export interface Services extends HostOptions {
  readonly journal: Journal;
  readonly locks: FolderLocks;
  /** The `ctx.send` of a session's tools. */
  senderFor(principal: Principal, from: { readonly id: string; readonly agent: string }): ToolContext["send"];
}
