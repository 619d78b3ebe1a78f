// What the author of an agent writes. The `define…` functions only add types.
import type { McpServer } from "../../core/backend.ts";
import type { Provenance, SessionEvent, TurnLimits } from "../../core/session.ts";
import type { JsonObject } from "../../core/transcript.ts";
import type { PolicyFunctions } from "../../policy/policy.ts";
import type { GitIdentity, Sandbox } from "../../sandbox/settings.ts";

export type IfBusy = "interrupt" | "queue" | "reject";

/** Relative paths start at the agent's folder. */
export interface AgentConfig {
  /** What the agent is for. A subagent's parent reads this to decide when to use it. */
  readonly description?: string;
  readonly model?: string;
  /** Where private workspaces are made, each named by its session. */
  readonly cwd?: string;
  /** One workspace that all sessions share. */
  readonly workspaceDir?: string;
  /** The folders inside which a request may name a workspace. */
  readonly workspaceRoots?: readonly string[];
  /** Confines shell commands and file tools. `true` is Cursor's own sandbox, which does not stop reads. */
  readonly sandbox?: boolean | Partial<Sandbox>;
  /** Variables for shell commands. A subagent's are added to its parent's. */
  readonly env?: Readonly<Record<string, string>>;
  /** The author of the commits that the agent makes. */
  readonly git?: GitIdentity;
  /** Makes each private workspace a clone of a repository, on a branch of its own. */
  readonly checkout?: CheckoutConfig;
  /** Whether the workspace's `AGENTS.md` and `.cursor/rules` reach the model. They do by default. */
  readonly repositoryRules?: boolean;
  /** Deletes a session that has been idle for this long. By default, sessions are kept. */
  readonly retentionDays?: number;
  readonly mcpServers?: Readonly<Record<string, McpServer>>;
  /** A call that needs an approval is denied, so that no turn waits for a person. */
  readonly unattended?: boolean;
  /** Gives it the tool `ask_user`, by which it asks a question and waits for the answer. A subagent does not inherit this. */
  readonly askUser?: boolean;
  /** A Zod schema or a JSON Schema that each turn's answer must fit. A subagent has only its own. */
  readonly outputSchema?: TypedSchema<unknown> | JsonObject;
  readonly schedules?: readonly Schedule[];
  readonly limits?: Partial<Limits>;
  readonly hooks?: {
    /** Is told of each event once it is stored. Nothing waits for it, and what it throws is only logged. */
    readonly onEvent?: (
      event: SessionEvent,
      session: { readonly id: string; readonly caller: string } & Provenance,
    ) => unknown;
  };
}

export interface CheckoutConfig {
  /** A name and password in it are used on the host's side alone. */
  readonly url: string;
  /** A branch, a tag, a commit or a full name such as `refs/pull/7/head`. By default, the default branch. */
  readonly ref?: string;
  /** A shell line that runs once in each new clone, as the agent's commands do. */
  readonly setup?: string;
}

export interface Schedule {
  readonly cron: string;
  readonly message: string;
  readonly timezone?: string;
  /** Continues the session with this key. Without one, each firing is a new session. */
  readonly key?: string;
  /** In its turns, a call that needs an approval is denied. */
  readonly unattended?: boolean;
  /** In place of the checkout's. */
  readonly ref?: string;
}

export interface Limits extends TurnLimits {
  /** In US dollars at list price, for all of the agent's sessions and subagents together. */
  readonly dailyDollars?: number | undefined;
  readonly monthlyDollars?: number | undefined;
  readonly toolTimeoutMs: number;
  readonly approvalTimeoutMs: number;
  /** In one turn, built-in tools and subagents' calls included. */
  readonly maxToolCalls: number;
  /** How long after a session's last turn the processes that it left in the background are ended. */
  readonly backgroundIdleMs: number;
}

export interface ToolContext extends Provenance {
  /** The principal that the session belongs to. */
  readonly caller: string;
  readonly sessionId: string;
  readonly workspace: string;
  /** Aborts when the turn ends or the tool's time is up. */
  readonly signal: AbortSignal;
  /** Messages another session of the same caller: by its id, or by its address, in which case it is made if need be. */
  send(to: string | SessionAddress, message: string, options?: SendOptions): Promise<{ id: string; turnId: string }>;
}

interface SessionAddress {
  /** By default, the agent of the session that sends. */
  readonly agent?: string;
  readonly channel?: string;
  readonly key: string;
}

interface SendOptions {
  readonly ifBusy?: IfBusy;
  readonly metadata?: JsonObject;
  readonly idempotencyKey?: string;
  /** Keeps the message from being taken for the answer to an open question. */
  readonly newTurn?: boolean;
}

/** The part of a Zod schema that gives its type. */
interface TypedSchema<Input> {
  readonly "~standard": { readonly types?: { readonly output: Input } | undefined };
}

export interface ToolConfig<Input = JsonObject> {
  readonly description: string;
  /** A Zod schema or a JSON Schema, of an object. Without one the tool takes no arguments. */
  readonly inputSchema?: TypedSchema<Input> | JsonObject;
  readonly needsApproval?: boolean | ((input: Input) => boolean | Promise<boolean>);
  readonly timeoutMs?: number;
  /** A string reaches the model as it is, and anything else as JSON. */
  execute(input: Input, ctx: ToolContext): unknown;
}

export function defineAgent(config: AgentConfig): AgentConfig {
  return config;
}

export function defineTool<Input = JsonObject>(config: ToolConfig<Input>): ToolConfig<Input> {
  return config;
}

export function definePolicy(functions: PolicyFunctions): PolicyFunctions {
  return functions;
}
