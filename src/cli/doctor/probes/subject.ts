import { randomUUID } from "node:crypto";
import type { Search, ThinkingRequest } from "../../../core/backend.ts";
import { CaretgateError } from "../../../core/error.ts";
import { OWNER } from "../../../core/ids.ts";
import { type Message, type Tool, type ToolCall, textPart } from "../../../core/transcript.ts";
import type { Step } from "../../../core/turn/steps.ts";
import type { Admission } from "../../../runs/admission.ts";
import { NO_SPEND } from "../../../runs/budgets.ts";
import { errorOf, type Run } from "../../../runs/run.ts";
import type { Runs } from "../../../runs/runs.ts";
import type { Recorder } from "../../../runs/usage-recorder.ts";
import type { FoundCheckpoint } from "../../../store/checkpoints.ts";

/** A finished turn, from which a follow-up can go on. */
export interface Past {
  readonly checkpoint: FoundCheckpoint;
  readonly history: readonly Message[];
}

export interface Offer {
  readonly tools: readonly Tool[];
  /** How long to hold the first answers back, given the calls that are open. It is asked again when more come. */
  holdMs?(open: readonly ToolCall[]): number;
  answer(call: ToolCall): string;
}

interface Question extends ThinkingRequest {
  readonly system?: string;
  readonly messages: readonly Message[];
  readonly from?: Past;
  readonly offer?: Offer;
  readonly webSearch?: boolean;
  /** Added to the turn's deadline. */
  readonly extraMs?: number;
}

export interface Reply {
  readonly text: string;
  readonly reasoning: string;
  readonly searches: readonly Search[];
  /** The calls that were open at the same time, a list for each round of answers. */
  readonly rounds: readonly (readonly ToolCall[])[];
  readonly steps: readonly Step[];
  /** Absent if Cursor gave no checkpoint. */
  readonly past: Past | undefined;
  /** Cursor refused the checkpoint, so the reply was made from the whole history instead. */
  readonly wasRebuilt: boolean;
}

export const TURN_MS = 180_000;
const MAX_ROUNDS = 4;

/** The model under examination. Its runs start as those of any request do. */
export class Subject {
  readonly model: string;
  /** The steps of each turn that completed. */
  readonly turns: (readonly Step[])[] = [];
  readonly #runs: Runs;
  readonly #signal: AbortSignal;

  /** When `signal` aborts, every turn is cancelled and no other starts. */
  constructor(runs: Runs, model: string, signal: AbortSignal) {
    this.model = model;
    this.#runs = runs;
    this.#signal = signal;
  }

  get isStopped(): boolean {
    return this.#signal.aborted;
  }

  admit(request: ThinkingRequest = {}): Promise<Admission> {
    return this.#runs.admit({ ...request, model: this.model, policy: undefined, context: { caller: OWNER } });
  }

  /** Runs one turn to its end, or rejects with a `CaretgateError`. */
  async ask({ system = "", messages, from, offer, webSearch, extraMs = 0, ...thinking }: Question): Promise<Reply> {
    const turnMs = TURN_MS + extraMs;
    const deadline = AbortSignal.timeout(turnMs);
    const signal = AbortSignal.any([this.#signal, deadline]);
    const history = [...(from?.history ?? []), ...messages];
    const steps: Step[] = [];
    let wasRebuilt = false;
    const recorder: Recorder = {
      unrecorded: NO_SPEND,
      announce(_, { reason }) {
        wasRebuilt = reason === "checkpoint_lost";
      },
      charge: (step) => steps.push(step),
    };
    try {
      const run = await this.#runs.start(await this.admit(thinking), {
        system,
        tools: offer?.tools ?? [],
        webSearch,
        checkpoint: from?.checkpoint,
        continuation: { way: from ? "checkpoint" : "new" },
        messages: async (checkpoint) => (checkpoint ? messages : history),
        recent: [],
        recorder,
        parkMs: turnMs,
        signal,
      });
      signal.onabort = () => run.cancel();
      const said = await read(run, offer);
      const past = await this.#save(run, [...history, { role: "assistant", text: said.text, calls: [] }]);
      this.turns.push(steps);
      return { ...said, steps, past, wasRebuilt };
    } catch (caught) {
      throw deadline.aborted ? outOfTime(turnMs) : caught;
    }
  }

  /** Stores the run's checkpoint and reads it back. Rejects if the run did not complete. */
  async #save(run: Run, history: readonly Message[]): Promise<Past | undefined> {
    const ending = await run.ended;
    if (ending.type !== "completed") throw errorOf(ending);
    if (!ending.checkpoint) return undefined;
    const key = { digest: randomUUID(), system: "" };
    await run.save(key, ending.checkpoint);
    const checkpoint = await this.#runs.checkpoints?.find(key);
    return typeof checkpoint === "object" ? { checkpoint, history } : undefined;
  }
}

export function outOfTime(ms: number): CaretgateError {
  return new CaretgateError("timeout", `The turn did not end in ${ms / 1000} s.`);
}

/** Reads a run to its end, and answers its calls. */
async function read(
  run: Run,
  offer: Offer | undefined,
): Promise<Pick<Reply, "text" | "reasoning" | "searches" | "rounds">> {
  const said = { text: "", reasoning: "" };
  const searches: Search[] = [];
  const rounds: ToolCall[][] = [];
  const open: ToolCall[] = [];
  const answer = (): void => {
    const calls = open.splice(0);
    rounds.push(calls);
    const resultOf = (call: ToolCall) => ({ content: [textPart(offer?.answer(call) ?? "")], isError: false });
    run
      .answer(new Map(calls.map((call) => [call.id, resultOf(call)])), [])
      .catch((caught: unknown) => run.fail(CaretgateError.from(caught)));
  };

  let answering: NodeJS.Timeout | undefined;
  try {
    for await (const event of run.events) {
      if (event.type === "text" || event.type === "reasoning") said[event.type] += event.text;
      if (event.type === "search") searches.push(event);
      if (event.type !== "calls") continue;
      if (rounds.length === MAX_ROUNDS) throw new CaretgateError("breaker", "The model kept calling the tool.");
      open.push(...event.calls);
      clearTimeout(answering);
      answering = setTimeout(answer, rounds.length === 0 ? offer?.holdMs?.(open) : 0);
    }
  } finally {
    clearTimeout(answering);
    run.cancel();
  }
  return { ...said, searches, rounds };
}
