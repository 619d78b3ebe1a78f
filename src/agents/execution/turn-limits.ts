// A turn's deadline and its cap on tokens. Each is the stricter of the agent's and the message's.
import { CaretgateError } from "../../core/error.ts";
import type { TurnLimits } from "../../core/session.ts";
import type { Step } from "../../core/turn/steps.ts";
import { addUsage, NO_USAGE } from "../../core/usage.ts";
import { totalOf } from "../../runs/usage-recorder.ts";
import type { Agent } from "../definitions/agent.ts";
import type { Services } from "../services.ts";
import type { TakenTurn } from "../sessions/journal.ts";

/** The tokens that one turn has spent, in all of its runs and those of its subagents. */
export class TokenCap {
  readonly #max: number;
  /** On nodes that had the turn before this one. */
  #earlier = NO_USAGE;
  readonly #runs: (readonly Step[])[] = [];

  constructor(turn: TakenTurn, agent: Agent) {
    this.#max = limitOf("maxTurnTokens", turn, agent);
  }

  /** Counts what the log has of a turn that is taken over. */
  async inherit({ store }: Services, { session, id, position }: TakenTurn): Promise<void> {
    for await (const event of store.log.scan(session.id, { after: position }))
      if (event.type === "usage" && event.turnId === id) this.#earlier = addUsage(this.#earlier, event.usage);
  }

  /** Counts a run's steps, as the list grows and its estimates are corrected. */
  count(steps: readonly Step[]): void {
    this.#runs.push(steps);
  }

  /** Throws once the cap is reached. It comes before more work, so an answer that has been paid for is kept. */
  check(): void {
    if (this.#max === Infinity) return;
    const { input, output } = addUsage(this.#earlier, totalOf(this.#runs.flat()));
    if (input + output < this.#max) return;
    throw new CaretgateError("breaker", `The turn was stopped at its limit of ${this.#max} tokens.`);
  }
}

/** Aborts `over` at the turn's deadline, which counts from its start on whichever node. */
export async function setDeadline(
  { store }: Services,
  turn: TakenTurn,
  agent: Agent,
  over: AbortController,
): Promise<void> {
  const ms = limitOf("turnTimeoutMs", turn, agent);
  if (ms === Infinity) return;
  const started = await store.log.latest(turn.session.id, "turn.started", { after: turn.position });
  const left = (started?.at ?? Date.now()) + ms - Date.now();
  const error = new CaretgateError("timeout", `The turn was stopped at its limit of ${ms / 1000} s.`, {
    retryable: false,
  });
  if (left <= 0) throw error;
  over.signal.throwIfAborted();
  const timer = setTimeout(() => over.abort(error), left);
  over.signal.addEventListener("abort", () => clearTimeout(timer));
}

function limitOf(name: keyof TurnLimits, { task }: TakenTurn, { limits }: Agent): number {
  return Math.min(limits[name] ?? Infinity, task.limits?.[name] ?? Infinity);
}
