import type { Provenance } from "../core/session.ts";
import type { JsonObject, Transcript } from "../core/transcript.ts";

export type Action = "allow" | "ask" | "deny";

export interface Verdict {
  readonly action: Action;
  /** Why a call is denied, for the model, or why it needs an approval, for the approver. */
  readonly reason?: string | undefined;
  /** On the denial of a hosted agent's tool call: the turn ends too, so that the model tries no other way. */
  readonly endTurn?: boolean | undefined;
}

export interface ToolVerdict extends Verdict {
  /** The files and folders that a `grep` has to pass over if it runs. Each path leads through the one that it searches. */
  readonly leaveOut?: readonly string[] | undefined;
}

/** Whose work is being judged. On the gateway there is only a caller. */
export interface PolicyContext extends Provenance {
  readonly caller: string;
  readonly agent?: string;
  readonly sessionId?: string;
  readonly workspace?: string;
  /** Where Cursor saves the session's long and background output for the model to read. */
  readonly outputDir?: string;
  /** What `~` means to the built-in tools, if it is not our own home folder. */
  readonly home?: string;
}

export interface ToolUse {
  readonly tool: string;
  readonly args: JsonObject;
  /** One of Cursor's tools or an MCP server's, one of the agent's own, or one that a gateway client runs. */
  readonly kind: "builtin" | "agent" | "client";
}

/** Something that the model wrote. Its answer and its reasoning are judged one by one. */
export interface ModelOutput {
  readonly text: string;
  readonly kind: "answer" | "reasoning";
}

/** What a policy function returns. `undefined` means that it has no opinion. */
type Opinion<A extends Action> = A | (Verdict & { readonly action: A }) | undefined;
type Judge<Subject, A extends Action> = (subject: Subject & PolicyContext) => Opinion<A> | Promise<Opinion<A>>;

/** A policy written as code. A function that throws, takes too long or returns anything else denies. */
export interface PolicyFunctions {
  readonly beforeModel?: Judge<Transcript & { readonly model: string }, "allow" | "deny">;
  readonly beforeTool?: Judge<ToolUse, Action>;
  /** With this, a response is held back until it has passed. */
  readonly onResponse?: Judge<ModelOutput, "allow" | "deny">;
}

/** Every rule and function that applies to one agent, or to the gateway. None of its methods rejects. */
export interface Policy {
  readonly judgesPrompts: boolean;
  readonly holdsResponses: boolean;
  beforeModel(request: Transcript & { readonly model: string }, context: PolicyContext): Promise<Verdict>;
  beforeTool(use: ToolUse, context: PolicyContext): Promise<ToolVerdict>;
  onResponse(output: ModelOutput, context: PolicyContext): Promise<Verdict>;
}
