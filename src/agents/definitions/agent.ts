import type { McpServer } from "../../core/backend.ts";
import type { JsonObject, Tool } from "../../core/transcript.ts";
import type { Policy } from "../../policy/policy.ts";
import type { GitIdentity, Sandbox } from "../../sandbox/settings.ts";
import type { Remote } from "../checkout/remote.ts";
import type { AgentConfig, CheckoutConfig, Limits, Schedule, ToolContext } from "./define.ts";
import type { Channel } from "./define-channel.ts";

/** An agent's folder, read and checked. Paths are absolute, and a subagent has its parent's settings unless it gives its own. */
export interface Agent {
  readonly name: string;
  readonly dir: string;
  /** The folder of the agent at the top, which for a subagent is not its own. */
  readonly rootDir: string;
  readonly description: string;
  /** `instructions.md`, and the list of skills if there are any. */
  readonly instructions: string;
  readonly model: string;
  readonly cwd: string | undefined;
  readonly workspaceDir: string | undefined;
  readonly workspaceRoots: readonly string[];
  readonly checkout: (Omit<CheckoutConfig, "url"> & { readonly remote: Remote }) | undefined;
  readonly repositoryRules: boolean;
  readonly retentionDays: number | undefined;
  /** Its `files/` folder, if it has one. */
  readonly filesDir: string | undefined;
  /** `true` is Cursor's own. */
  readonly sandbox: boolean | Sandbox;
  readonly env: Readonly<Record<string, string>>;
  readonly git: GitIdentity | undefined;
  readonly mcpServers: Readonly<Record<string, McpServer>>;
  readonly unattended: boolean;
  readonly askUser: boolean;
  readonly outputSchema: JsonObject | undefined;
  readonly schedules: readonly Schedule[];
  readonly channels: readonly AgentChannel[];
  readonly limits: Limits;
  readonly hooks: NonNullable<AgentConfig["hooks"]>;
  /** Its own, and the one that reads its skills. */
  readonly tools: readonly AgentTool[];
  /** Each is offered to the model as a tool of the same name. */
  readonly subagents: readonly Agent[];
  /** Includes the server's policy and, in a subagent, its parent's. */
  readonly policy: Policy;
}

export interface AgentTool extends Tool {
  readonly timeoutMs: number | undefined;
  /** Checks the arguments, and rejects with what is wrong with them. */
  prepare(args: JsonObject): Promise<PreparedCall>;
}

export interface AgentChannel extends Channel {
  readonly name: string;
  readonly file: string;
}

export interface PreparedCall {
  readonly needsApproval: boolean;
  execute(context: ToolContext): unknown;
}

/** The agents under one folder. */
export interface AgentRegistry {
  names(): Promise<readonly string[]>;
  /** As the folder is now. Rejects with `not_found`, or with `invalid_request` and each mistake in it. */
  get(name: string): Promise<Agent>;
}
