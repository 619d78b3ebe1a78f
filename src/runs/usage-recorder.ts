import type { Finish } from "../core/dialect.ts";
import type { ErrorCode } from "../core/error.ts";
import type { LedgerEntry } from "../core/ledger.ts";
import type { Step } from "../core/turn/steps.ts";
import { addUsage, NO_USAGE, type Usage } from "../core/usage.ts";
import type { Ledger } from "../store/ledger.ts";
import type { Continuation } from "./continuation.ts";

/** Is told of each entry once, and of each step once its usage is final. */
export interface Observer {
  request(entry: LedgerEntry): void;
  step(model: string, step: Step): void;
}

export interface UsageSinks {
  readonly ledger: Ledger;
  readonly observer?: Observer | undefined;
  /** Is told of a database failure that cost the request nothing. */
  readonly onTrouble: (error: unknown) => void;
}

/** Whose entry it is. */
export interface Payer {
  readonly requestId: string;
  /** The program that is asking. */
  readonly client: string;
  /** Nothing of one owner's is ever used for another. */
  readonly owner: string;
}

/** What a run tells of its course and its cost. */
export interface Recorder {
  /** The tokens that were charged and are not in the ledger yet. */
  readonly unrecorded: number;
  /** Comes before the first step, and again if the first way turns out to be closed. */
  announce(conversation: string, continuation: Continuation): void;
  charge(step: Step): void;
}

export type EntryOutcome = Finish["reason"] | ErrorCode | "cancelled" | "unfinished";

interface Ending {
  readonly outcome: EntryOutcome;
  readonly durationMs: number;
}

/** Gathers one entry of the ledger. It outlives its request, until its estimates have been corrected. */
export class UsageRecorder implements Recorder {
  /** Stays so if the request named no model that exists. */
  model = "unknown";
  onContinuation: ((continuation: Continuation) => void) | undefined;
  readonly #at: number;
  readonly #started: number;
  readonly #sinks: UsageSinks;
  readonly #payer: Payer;
  readonly #steps: Step[] = [];
  #conversation: string | undefined;
  #continuation: Continuation | undefined;
  #ending: Ending | undefined;
  #write: Promise<unknown> | undefined;
  #draft: Promise<unknown> | undefined;

  constructor(sinks: UsageSinks, payer: Payer, started = performance.now()) {
    this.#sinks = sinks;
    this.#payer = payer;
    this.#started = started;
    this.#at = Date.now() - this.#since(performance.now());
  }

  get unrecorded(): number {
    const { input, output } = totalOf(this.#steps);
    return input + output;
  }

  announce(conversation: string, continuation: Continuation): void {
    this.#conversation = conversation;
    this.#continuation = continuation;
    this.onContinuation?.(continuation);
  }

  /** Records an estimate while upstream is at work, so that a reply with calls need not wait for a commit. */
  draft(inputTokens: number): void {
    const { ledger, onTrouble } = this.#sinks;
    const entry = this.#entry({ outcome: "unfinished", durationMs: this.#since(performance.now()) });
    this.#draft = ledger.record({ ...entry, input_tokens: inputTokens, estimated: 1 }).catch(onTrouble);
  }

  charge(step: Step): void {
    const { ledger, observer, onTrouble } = this.#sinks;
    this.#steps.push(step);
    if (step.isFinal) observer?.step(this.model, step);
    step.onFinal = () => {
      observer?.step(this.model, step);
      if (this.#ending && step.billed) ledger.correct(this.#entry(this.#ending)).catch(onTrouble);
    };
  }

  /** Makes `close` wait for another write of the request's too, so that it can share the entry's commit. */
  include(write: Promise<unknown> | undefined): void {
    this.#write = write;
  }

  /** Never rejects: a reply that has been paid for is not withheld for want of a record. */
  async close(outcome: EntryOutcome): Promise<void> {
    // A parked run keeps its recorder, which must not keep the whole request in turn.
    this.onContinuation = undefined;
    this.#ending = { outcome, durationMs: this.#since(performance.now()) };
    const entry = this.#entry(this.#ending);
    const { ledger, observer, onTrouble } = this.#sinks;
    observer?.request(entry);
    if (this.#draft && outcome === "calls") {
      ledger.correct(entry).catch(onTrouble);
      await this.#draft;
    } else {
      await Promise.all([ledger.record(entry).catch(onTrouble), this.#write]);
    }
  }

  #since(time: number): number {
    return Math.max(0, Math.round(time - this.#started));
  }

  #entry({ outcome, durationMs }: Ending): LedgerEntry {
    const usage = totalOf(this.#steps);
    const firstOutputAt = this.#steps.find((step) => step.firstOutputAt !== undefined)?.firstOutputAt;
    return {
      id: this.#payer.requestId,
      at: this.#at,
      owner: this.#payer.owner,
      client: this.#payer.client,
      model: this.model,
      conversation: this.#conversation ?? null,
      way: this.#continuation?.way ?? null,
      reason: this.#continuation?.reason ?? null,
      outcome,
      first_output_ms: firstOutputAt === undefined ? null : this.#since(firstOutputAt),
      duration_ms: durationMs,
      input_tokens: usage.input,
      output_tokens: usage.output,
      cache_read_tokens: usage.cacheRead,
      cache_write_tokens: usage.cacheWrite,
      reasoning_tokens: usage.reasoning,
      estimated: this.#steps.some(({ billed }) => !billed) ? 1 : 0,
    };
  }
}

export function totalOf(steps: readonly Step[]): Usage {
  return steps.reduce((sum, step) => addUsage(sum, step.usage), NO_USAGE);
}
