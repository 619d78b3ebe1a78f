// What the author of a channel writes. `defineChannel` only adds types.
import type { SessionEvent } from "../../core/session.ts";
import type { JsonObject } from "../../core/transcript.ts";

/** A way for an outside service to reach an agent, and to be answered. */
export interface Channel<State = unknown> {
  /** Answers `POST /channels/{agent}/{name}`. Anyone can call that, so it must verify its caller. The default is 202. */
  receive?(request: Request, inbox: Inbox): Promise<Response | undefined> | Promise<void>;
  /** Holds a connection to the service until `signal` aborts. It is called again whenever it ends sooner. */
  listen?(inbox: Inbox, signal: AbortSignal): Promise<void>;
  /**
   * Handlers for the events of the channel's sessions. Each event reaches its handler in order, and again until that
   * succeeds, except that `text` is skipped when later text is due. What a handler returns is the next one's `state`.
   */
  readonly on?: { readonly [Type in Handled]?: ReplyHandler<State, Type> };
  /** Why the channel is off, if it is. Its agent works without it. */
  readonly disabled?: string | undefined;
}

type Handled = Extract<
  SessionEvent["type"],
  "turn.started" | "turn.settled" | "text" | `${"tool" | "approval" | "question"}.${string}`
>;

export type ReplyHandler<State, Type extends SessionEvent["type"] = SessionEvent["type"]> = (
  event: SessionEvent & { readonly type: Type },
  reply: ReplyContext<State>,
) => Promise<State | undefined> | Promise<void>;

/** Where a channel puts what it has verified. */
export interface Inbox {
  /** Resolves once the message is stored. */
  send(message: ChannelMessage): Promise<{ readonly id: string; readonly turnId: string }>;
  /** Decides an approval of one of the channel's sessions. Says whether it was still open. */
  decide(approvalId: string, decision: "allow" | "deny", sender: ChannelSender): Promise<boolean>;
}

export interface ChannelSender {
  /** As the service knows them. */
  readonly id: string;
  readonly type: "user" | "service";
}

export interface ChannelMessage {
  /** The same for each delivery of this message, so that it runs once. */
  readonly id: string;
  /** Names its thread, and so its session. Without one, it has a session to itself. */
  readonly key?: string | undefined;
  readonly sender: ChannelSender;
  readonly text: string;
  /** What a new session is listed as. By default, the start of the text. */
  readonly title?: string | undefined;
  /** Background that others may have written, such as an issue's description. */
  readonly context?: string | undefined;
  readonly metadata?: JsonObject | undefined;
  /** Keeps it from being taken for the answer to a question that the agent has asked. */
  readonly newTurn?: boolean | undefined;
  /** Two commits. If the agent has a checkout, that moves to `head`, and its rules are read from `base`. */
  readonly revision?: { readonly head: string; readonly base: string } | undefined;
}

export interface ReplyContext<State> {
  readonly sessionId: string;
  readonly turnId: string;
  readonly key: string | undefined;
  /** That of the message which began the turn. */
  readonly metadata: JsonObject | undefined;
  /** All that the agent has said in the turn so far. */
  readonly text: string;
  /** What a handler last returned in this turn. It is stored as JSON. */
  readonly state: State | undefined;
  /** An earlier attempt in this turn failed or was cut off, and may have reached the service. */
  readonly isRetry: boolean;
  readonly signal: AbortSignal;
}

export function defineChannel<State = unknown>(channel: Channel<State>): Channel<State> {
  return channel;
}
