import type { Backend, Checkpoint, ModelChoice } from "../../core/backend.ts";
import { CaretgateError } from "../../core/error.ts";
import { type Message, type Tool, type ToolCall, textPart } from "../../core/transcript.ts";
import { type ContextWindow, TurnDriver } from "../../core/turn/driver.ts";
import type { Step } from "../../core/turn/steps.ts";
import { estimatePrompt } from "../../core/usage.ts";

interface Question {
  readonly system?: string;
  readonly messages: readonly Message[];
  /** The checkpoint of a conversation's first turn. */
  readonly from?: Checkpoint;
  readonly offer?: {
    readonly tool: Tool;
    /** How many calls should come together. */
    readonly together: number;
    answer(call: ToolCall): string;
  };
}

export interface Reply {
  readonly text: string;
  /** The calls that were open at the same time, a list for each round of answers. */
  readonly rounds: readonly (readonly ToolCall[])[];
  readonly checkpoint: Checkpoint | undefined;
}

const STALL_MS = 60_000;
const TURN_MS = 180_000;
/** How long answers are held back for a call that is still being written. */
const SIBLING_MS = 2000;
const MAX_ROUNDS = 4;

/** The model under examination. */
export class Subject {
  readonly backend: Backend;
  readonly choice: ModelChoice;
  /** The steps of each turn that completed. */
  readonly turns: (readonly Step[])[] = [];
  readonly #window: ContextWindow;
  readonly #stallMs: number;
  readonly #signal: AbortSignal;

  /** Once `signal` has aborted, no turn starts. */
  constructor(backend: Backend, choice: ModelChoice, window: ContextWindow, stallMs: number, signal: AbortSignal) {
    this.backend = backend;
    this.choice = choice;
    this.#window = window;
    this.#stallMs = Math.min(stallMs, STALL_MS);
    this.#signal = signal;
  }

  /** Runs one turn to its end, or rejects with a `CaretgateError`. */
  async ask({ system = "", messages, from, offer }: Question): Promise<Reply> {
    this.#signal.throwIfAborted();
    const tools = offer ? [offer.tool] : [];
    const resume = from && { state: from.state, blob: async (id: string) => from.blobs.get(id) };
    const steps: Step[] = [];
    const turn = new TurnDriver(
      this.backend,
      { system, messages, tools, resume, choice: this.choice },
      {
        timing: { stallMs: this.#stallMs, parkMs: TURN_MS },
        window: this.#window,
        onStep: (step) => steps.push(step),
        promptTokens: estimatePrompt({ system, messages }, tools),
      },
    );
    let text = "";
    const rounds: ToolCall[][] = [];
    const open: ToolCall[] = [];
    const answer = (): void => {
      const calls = open.splice(0);
      rounds.push(calls);
      for (const call of calls)
        turn.answer(call.id, { content: [textPart(offer?.answer(call) ?? "")], isError: false });
    };

    let answering: NodeJS.Timeout | undefined;
    const deadline = AbortSignal.timeout(TURN_MS);
    deadline.onabort = () => turn.cancel();
    try {
      for await (const event of turn.events) {
        if (event.type === "text") text += event.text;
        if (event.type !== "calls") continue;
        if (rounds.length === MAX_ROUNDS) throw new CaretgateError("breaker", "The model kept calling the tool.");
        open.push(...event.calls);
        clearTimeout(answering);
        const awaitsSibling = rounds.length === 0 && open.length < (offer?.together ?? 0);
        answering = setTimeout(answer, awaitsSibling ? SIBLING_MS : 0);
      }
    } finally {
      clearTimeout(answering);
      turn.cancel();
    }

    const ending = await turn.ended;
    if (ending.type === "failed") throw ending.error;
    if (ending.type === "cancelled") {
      throw deadline.aborted
        ? new CaretgateError("timeout", `The turn did not end in ${TURN_MS / 1000} s.`)
        : new CaretgateError("upstream", "The turn was cancelled.");
    }
    this.turns.push(steps);
    return { text, rounds, checkpoint: ending.checkpoint };
  }
}
