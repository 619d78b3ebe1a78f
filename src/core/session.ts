import type { ErrorCode } from "./error.ts";
import type { JsonObject } from "./transcript.ts";
import type { Usage } from "./usage.ts";

export type Outcome = "completed" | "cancelled" | "failed";

export interface PastMessage {
  readonly role: "user" | "assistant";
  readonly text: string;
}

/** What happens in a session. These are stored, so a type may gain fields and never lose one. */
export type EventBody =
  | { readonly type: "history.imported"; readonly messages: readonly PastMessage[] }
  /** The message is stored, and its turn waits for those before it. */
  | { readonly type: "turn.queued"; readonly message: string }
  | { readonly type: "turn.started"; readonly message: string }
  | { readonly type: "text" | "reasoning"; readonly text: string }
  | { readonly type: "tool.started"; readonly callId: string; readonly tool: string; readonly args: JsonObject }
  | { readonly type: "tool.finished"; readonly callId: string; readonly output: string; readonly isError: boolean }
  | {
      readonly type: "approval.requested";
      readonly approvalId: string;
      readonly callId: string;
      readonly tool: string;
      readonly args: JsonObject;
    }
  | {
      readonly type: "approval.resolved";
      readonly approvalId: string;
      readonly decision: "allow" | "deny";
      readonly reason?: string | undefined;
    }
  | { readonly type: "usage"; readonly usage: Usage; readonly estimated: boolean }
  /** Exactly one ends each turn. `text` is all that the agent said in it. */
  | {
      readonly type: "turn.settled";
      readonly outcome: Outcome;
      readonly text: string;
      readonly error?: { readonly code: ErrorCode; readonly message: string } | undefined;
    };

export type NewEvent = EventBody & {
  readonly turnId?: string | undefined;
  /** Set on what a subagent does: its name, after those of the subagents above it, joined by slashes. */
  readonly subagent?: string | undefined;
};

export type SessionEvent = NewEvent & {
  /** Counts from 1, without gaps. */
  readonly seq: number;
  /** Milliseconds since the epoch. */
  readonly at: number;
};

/** A message for the model or, with `call`, a description of a tool call that is made without one. */
export interface Task {
  readonly message: string;
  readonly call?: { readonly tool: string; readonly args: JsonObject } | undefined;
}

export interface QueuedTurn {
  readonly id: string;
  /** The number of the event that queued it. */
  readonly position: number;
  readonly task: Task;
}

export interface ApprovalRequest {
  readonly callId: string;
  readonly tool: string;
  readonly args: JsonObject;
  /** It is a built-in tool's that no sandbox keeps to the workspace, and so could reach what belongs to other people. */
  readonly isUnconfined: boolean;
  readonly subagent?: string | undefined;
}

export interface Approval extends ApprovalRequest {
  readonly id: string;
  readonly sessionId: string;
  readonly turnId: string;
  readonly createdAt: number;
  readonly expiresAt: number;
  readonly decision: "allow" | "deny" | undefined;
  readonly reason: string | undefined;
}
