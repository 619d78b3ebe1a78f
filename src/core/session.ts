import type { ErrorCode } from "./error.ts";
import type { Json, JsonObject, Message } from "./transcript.ts";
import type { Usage } from "./usage.ts";

export type Outcome = "completed" | "cancelled" | "failed";

export const SESSION_STATUSES = ["idle", "running", "waiting", "queued"] as const;
export type SessionStatus = (typeof SESSION_STATUSES)[number];

export interface PastMessage {
  readonly role: "user" | "assistant";
  readonly text: string;
}

/** A history that had outgrown the model's window, made smaller. */
export interface Compaction {
  /** Whether shortening old tool output was enough, or old messages had to be summarised too. */
  readonly method: "outputs" | "summary";
  readonly tokensBefore: number;
  readonly tokensAfter: number;
  /** What the model is given from now on, in place of every earlier event. */
  readonly messages: readonly Message[];
}

/** Who really sent a message. It grants nothing: a turn's authority is that of its session's owner. */
export interface Sender {
  /** What vouches for them, such as a channel. It begins with `claimed:` if that is only an HTTP caller's word. */
  readonly authenticator: string;
  readonly id: string;
  /** Such as `user` or `bot`. */
  readonly type: string;
}

/** Where a turn's message comes from, as tools, hooks and policies are told. */
export interface Provenance {
  readonly sender?: Sender | undefined;
  readonly metadata?: JsonObject | undefined;
}

/** A copy, since it is given to users' code. */
export function provenanceOf({ sender, metadata }: Provenance = {}): Provenance {
  return { ...(sender && { sender: { ...sender } }), ...(metadata && { metadata: structuredClone(metadata) }) };
}

/** An image of a message. Its data is stored once, beside the log. */
export interface ImageInfo {
  readonly id: string;
  readonly mediaType: string;
  readonly bytes: number;
}

/** The message that begins a turn. */
export interface TurnMessage extends Provenance {
  readonly message: string;
  readonly images?: readonly ImageInfo[] | undefined;
  /** Takes the place of the agent's own, for this turn. */
  readonly model?: string | undefined;
}

/** What happens in a session. These are stored, so a type may gain fields and never lose one. */
export type EventBody =
  | { readonly type: "history.imported"; readonly messages: readonly PastMessage[] }
  | ({ readonly type: "history.compacted" } & Compaction)
  /** The message is stored, and its turn waits for those before it. */
  | ({ readonly type: "turn.queued" } & TurnMessage)
  | ({ readonly type: "turn.started" } & TurnMessage)
  /** The workspace is being cloned, and set up. If that fails, so does the turn, and the next one tries again. */
  | {
      readonly type: "checkout.started";
      readonly url: string;
      readonly ref?: string | undefined;
      /** The commit that its rules are read from, if that is not the one at `ref`. */
      readonly base?: string | undefined;
    }
  /** `commit` is where the session's branch begins. */
  | {
      readonly type: "checkout.ready";
      readonly branch: string;
      readonly commit: string;
      readonly setupOutput?: string | undefined;
    }
  | { readonly type: "text" | "reasoning"; readonly text: string }
  | { readonly type: "tool.started"; readonly callId: string; readonly tool: string; readonly args: JsonObject }
  | {
      readonly type: "tool.finished";
      readonly callId: string;
      readonly output: string;
      readonly isError: boolean;
      /** What a built-in write changed in a file that was there before, as the hunks of a unified diff. */
      readonly diff?: string;
    }
  | ({ readonly type: "approval.requested"; readonly approvalId: string } & CallToApprove)
  | ({ readonly type: "approval.resolved"; readonly approvalId: string } & Decision)
  | ({ readonly type: "question.asked"; readonly questionId: string; readonly callId: string } & Question)
  /** It has no `answer`, and a `reason`, if nobody answered: the question expired, or its turn ended. */
  | ({
      readonly type: "question.answered";
      readonly questionId: string;
      readonly reason?: string | undefined;
    } & Partial<Answer>)
  /** The answer does not fit its schema, and the model is asked for another. */
  | { readonly type: "answer.rejected"; readonly problem: string }
  /** What one run cost. Events that are older than the `model` field lack it. */
  | { readonly type: "usage"; readonly usage: Usage; readonly estimated: boolean; readonly model?: string }
  /** Exactly one ends each turn. `text` is all that the agent said in it. */
  | {
      readonly type: "turn.settled";
      readonly outcome: Outcome;
      readonly text: string;
      /** The text of its last step. Events that are older than this field and `retryable` lack them. */
      readonly answer?: string;
      /** The answer, parsed, if the turn had a schema and completed. */
      readonly output?: Json | undefined;
      readonly error?: { readonly code: ErrorCode; readonly message: string; readonly retryable?: boolean } | undefined;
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

export type SettledEvent = Extract<SessionEvent, { type: "turn.settled" }>;

/** Some consecutive events, in order. */
export interface EventPage {
  readonly events: SessionEvent[];
  /** Whether the range that was asked for holds more: later events or, if it was read from its tail, earlier ones. */
  readonly hasMore: boolean;
}

export interface DirectCall {
  readonly tool: string;
  readonly args: JsonObject;
}

/** A message for the model or, with `call`, a description of a tool call that is made without one. */
export interface Task extends TurnMessage {
  readonly call?: DirectCall | undefined;
  /** The commits of a proposed change. The session's checkout moves to `head`, and has the rules of `base`. */
  readonly revision?: { readonly head: string; readonly base: string } | undefined;
  /** The named key that it came with, whose allowances hold for its turn. */
  readonly keyName?: string | undefined;
  /** A call that needs an approval is denied. */
  readonly unattended?: boolean | undefined;
  /** Takes the place of the agent's own. */
  readonly outputSchema?: JsonObject | undefined;
  readonly limits?: TurnLimits | undefined;
}

export interface TurnLimits {
  /** From the turn's start, waits for approvals and slots included. */
  readonly turnTimeoutMs?: number | undefined;
  /** The input and output of all its steps, subagents' included. */
  readonly maxTurnTokens?: number | undefined;
}

/** How a completed turn answered. */
export interface TurnResult {
  readonly answer: string;
  readonly output?: Json | undefined;
}

export interface UnsettledTurn {
  readonly id: string;
  /** The number of the event that queued it. */
  readonly position: number;
  readonly task: Task;
  /** It has started, and waits for a slot among the open runs. */
  readonly isQueued?: boolean;
}

/** What an agent asks its user. */
export type Question = {
  readonly question: string;
  /** Suggestions. Any other answer is as good. */
  readonly options?: readonly string[];
};

export interface Answer extends Provenance {
  readonly answer: string;
}

/** What an approver is asked. */
export interface CallToApprove {
  readonly callId: string;
  readonly tool: string;
  readonly args: JsonObject;
  /** Why it is asked: the reason of the policy's rule, or that the file has changed. */
  readonly reason?: string | undefined;
  /** The call's paths that lead through symbolic links, each with the file that it really names. */
  readonly links?: readonly { readonly path: string; readonly target: string }[] | undefined;
}

export interface Decision {
  readonly decision: "allow" | "deny";
  readonly reason?: string | undefined;
  /** With `session`, identical calls are allowed for the rest of the session. */
  readonly scope?: "call" | "session" | undefined;
  /** The denial ends the turn too. */
  readonly endTurn?: boolean | undefined;
  /** Absent if nobody decided: the approval expired, or its turn ended. */
  readonly decidedBy?: string | undefined;
}

export interface ApprovalRequest extends CallToApprove {
  /** A digest of the files that the call was proposed against. Approvals that are older than this field lack it. */
  readonly basis?: string | undefined;
  /** It is a built-in tool's that no sandbox keeps to the workspace, and so could reach what belongs to other people. */
  readonly isUnconfined: boolean;
  readonly subagent?: string | undefined;
}

/** A call that waits for a person. That of a question has it as its arguments, and is allowed by the answer. */
export interface Approval extends ApprovalRequest {
  readonly id: string;
  readonly kind: "approval" | "question";
  readonly sessionId: string;
  readonly turnId: string;
  readonly createdAt: number;
  readonly expiresAt: number;
  readonly state: ApprovalState;
}

export type ApprovalState =
  | { readonly type: "pending" }
  /** Nobody decided in time. Its turn's runner is about to deny it. */
  | { readonly type: "expired" }
  | { readonly type: "allowed"; readonly isForSession: boolean; readonly answer?: string }
  | { readonly type: "denied"; readonly reason: string | undefined; readonly endsTurn: boolean }
  /** Its decision has been acted on, or its turn has ended. */
  | { readonly type: "closed" };
