import type { Agent } from "../definitions/agent.ts";
import type { Services } from "../services.ts";
import type { TakenTurn } from "../sessions/journal.ts";
import type { EventWriter } from "./event-writer.ts";
import type { ToolGate } from "./gate.ts";
import type { TokenCap } from "./turn-limits.ts";

/** What an agent and its subagents share during one turn. */
export interface TurnContext {
  readonly services: Services;
  readonly turn: TakenTurn;
  readonly gate: ToolGate;
  readonly tokens: TokenCap;
  readonly writer: EventWriter;
  /** Shows the session as queued for as long as `wait` lasts. */
  whileQueued(wait: Promise<void>): Promise<void>;
}

/** The agent that is at work, or one of its subagents. */
export interface Actor {
  readonly agent: Agent;
  /** Its name, after those of the subagents above it, joined by slashes. */
  readonly subagent: string | undefined;
  /** Aborts when its work is no longer wanted. */
  readonly signal: AbortSignal;
  /** Tells a subagent's parent that it has begun (1) or stopped (-1) waiting for a person. */
  readonly onApproval?: (change: 1 | -1) => void;
}
