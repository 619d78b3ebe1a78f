import type { Principal } from "../accounts/account.ts";
import type { Budget } from "../accounts/budget.ts";
import type { Finish } from "../core/dialect.ts";
import type { ErrorCode } from "../core/error.ts";
import type { LedgerEntry } from "../core/ledger.ts";
import { costOf, type Price } from "../core/price.ts";
import type { Step } from "../core/turn/steps.ts";
import { addUsage, NO_USAGE, type Usage } from "../core/usage.ts";
import type { Ledger } from "../store/ledger.ts";
import type { Budgets, Spend } from "./budgets.ts";
import type { Continuation } from "./continuation.ts";

/** Is told of each entry once, of each later change to it, and of each step once its usage is final. */
export interface Observer {
  /** The entry's model is one of the catalog's, or else "unknown". */
  request(entry: LedgerEntry): void;
  correction(before: LedgerEntry, after: LedgerEntry): void;
  step(model: string, step: Step): void;
}

export interface UsageSinks {
  readonly ledger: Ledger;
  readonly budgets: Budgets;
  readonly observer?: Observer | undefined;
  /** Is told of a database failure that cost the request nothing. */
  readonly onTrouble: (error: unknown) => void;
}

/** Whose entry it is. */
export interface Payer extends Principal {
  readonly requestId: string;
  /** The program that is asking. */
  readonly client: string;
  /** The agent, in a hosted session. */
  readonly agent?: string | undefined;
}

/** How an admitted request is counted. */
export interface Tariff {
  readonly model: string;
  readonly isFast: boolean;
  readonly price: Price | undefined;
  readonly budgets: readonly Budget[];
}

/** What a run tells of its course and its cost. */
export interface Recorder {
  /** What was charged and is not in the ledger yet. */
  readonly unrecorded: Spend;
  /** Comes before the first step, and again if the first way turns out to be closed. */
  announce(conversation: string, continuation: Continuation): void;
  charge(step: Step): void;
}

export type EntryOutcome = Finish["reason"] | ErrorCode | "cancelled" | "unfinished";

interface Ending {
  readonly outcome: string;
  readonly duration_ms: number;
}

const UNKNOWN_MODEL = "unknown";
const MAX_MODEL_NAME = 100;

/** Gathers one entry of the ledger. It outlives its request, until its estimates have been corrected. */
export class UsageRecorder implements Recorder {
  /** What the request gave as its model, which is recorded if it is never admitted. */
  askedModel: unknown;
  tariff: Tariff | undefined;
  onContinuation: ((continuation: Continuation) => void) | undefined;
  readonly #at: number;
  readonly #started: number;
  readonly #sinks: UsageSinks;
  readonly #payer: Payer;
  readonly #steps: Step[] = [];
  #conversation: string | undefined;
  #continuation: Continuation | undefined;
  /** The entry as it was last written, once it is closed. */
  #closed: LedgerEntry | undefined;
  #write: Promise<unknown> | undefined;
  #draft: Promise<unknown> | undefined;

  constructor(sinks: UsageSinks, payer: Payer, started = performance.now()) {
    this.#sinks = sinks;
    this.#payer = payer;
    this.#started = started;
    this.#at = Date.now() - this.#since(performance.now());
  }

  get unrecorded(): Spend {
    const { input, output } = totalOf(this.#steps);
    return { tokens: input + output, dollars: moneyOf(this.#steps, this.tariff?.price).cost ?? 0 };
  }

  announce(conversation: string, continuation: Continuation): void {
    this.#conversation = conversation;
    this.#continuation = continuation;
    // A draft of the way that closed cannot stand for this one, whose conversation may be another.
    this.#draft = undefined;
    this.onContinuation?.(continuation);
  }

  /**
   * Records an estimate while upstream is at work, so that a reply with calls need not wait for a commit. Under a
   * budget it does wait, since the next request may be judged on another node.
   */
  draft(usage: Usage): void {
    const { ledger, onTrouble } = this.#sinks;
    if (this.tariff?.budgets.length) return;
    const price = this.tariff?.price;
    const entry: LedgerEntry = {
      ...this.#entry({ outcome: "unfinished", duration_ms: this.#since(performance.now()) }, usage),
      estimated: 1,
      cost: price ? costOf(usage, price.ratesAt(usage.input)) : null,
    };
    this.#draft = ledger.record(entry).catch(onTrouble);
  }

  charge(step: Step): void {
    const { observer } = this.#sinks;
    const model = this.tariff?.model ?? UNKNOWN_MODEL;
    this.#steps.push(step);
    if (step.isFinal) observer?.step(model, step);
    step.onFinal = () => {
      observer?.step(model, step);
      if (step.billed) this.#correct();
    };
    step.onBill = () => this.#correct();
  }

  /** Makes `close` wait for another write of the request's too, so that it can share the entry's commit. */
  include(write: Promise<unknown> | undefined): void {
    this.#write = write;
  }

  /** Never rejects: a reply that has been paid for is not withheld for want of a record. */
  async close(outcome: EntryOutcome): Promise<void> {
    // A parked run keeps its recorder, which must not keep the whole request in turn.
    this.onContinuation = undefined;
    const entry = this.#entry({ outcome, duration_ms: this.#since(performance.now()) });
    const { ledger, observer, onTrouble } = this.#sinks;
    this.#closed = entry;
    observer?.request(this.tariff ? entry : { ...entry, model: UNKNOWN_MODEL });
    if (!this.#continuation && this.#steps.length === 0) {
      await ledger.unlessLocked(ledger.recordRefusal(entry).catch(onTrouble));
    } else if (this.#draft && outcome === "calls") {
      ledger.correct(entry).catch(onTrouble);
      await ledger.unlessLocked(this.#draft);
    } else {
      const written = Promise.all([ledger.record(entry).catch(onTrouble), this.#write]);
      await ledger.unlessLocked(written.then(() => this.#reviewBudgets()));
    }
  }

  #correct(): void {
    const { ledger, observer, onTrouble } = this.#sinks;
    const before = this.#closed;
    if (!before) return;
    this.#closed = this.#entry(before);
    observer?.correction(before, this.#closed);
    ledger.correct(this.#closed).catch(onTrouble);
    void this.#reviewBudgets();
  }

  #reviewBudgets(): Promise<void> | undefined {
    const { budgets, onTrouble } = this.#sinks;
    return this.tariff?.budgets.length ? budgets.review(this.tariff.budgets).catch(onTrouble) : undefined;
  }

  #since(time: number): number {
    return Math.max(0, Math.round(time - this.#started));
  }

  #entry({ outcome, duration_ms }: Ending, usage = totalOf(this.#steps)): LedgerEntry {
    const { requestId, owner, keyName, agent, client } = this.#payer;
    const firstOutputAt = this.#steps.find((step) => step.firstOutputAt !== undefined)?.firstOutputAt;
    const { cost, cost_source, charged } = moneyOf(this.#steps, this.tariff?.price);
    return {
      id: requestId,
      at: this.#at,
      owner,
      key_name: keyName ?? null,
      agent: agent ?? null,
      client,
      model: this.tariff?.model ?? printable(this.askedModel),
      is_fast: this.tariff?.isFast ? 1 : 0,
      conversation: this.#conversation ?? null,
      way: this.#continuation?.way ?? null,
      reason: this.#continuation?.reason ?? null,
      outcome,
      count: 1,
      first_output_ms: firstOutputAt === undefined ? null : this.#since(firstOutputAt),
      duration_ms,
      input_tokens: usage.input,
      output_tokens: usage.output,
      cache_read_tokens: usage.cacheRead,
      cache_write_tokens: usage.cacheWrite,
      reasoning_tokens: usage.reasoning,
      estimated: this.#steps.some(({ billed }) => !billed) ? 1 : 0,
      cost,
      cost_source,
      charged,
    };
  }
}

export function totalOf(steps: readonly Step[]): Usage {
  return steps.reduce((sum, step) => addUsage(sum, step.usage), NO_USAGE);
}

/** A sum is known only if each step's part of it is. */
function moneyOf(
  steps: readonly Step[],
  price: Price | undefined,
): Pick<LedgerEntry, "cost" | "cost_source" | "charged"> {
  const sum = (part: (step: Step) => number | undefined): number | null => {
    const total = steps.reduce((total, step) => total + (part(step) ?? Number.NaN), 0);
    return steps.length === 0 || Number.isNaN(total) ? null : total;
  };
  const charged = sum(({ bill }) => bill?.charged);
  const billed = sum(({ bill }) => bill?.cost);
  if (billed !== null) return { cost: billed, cost_source: "cursor", charged };
  if (!price) return { cost: null, cost_source: null, charged };
  return { cost: sum(({ cost }) => cost) ?? 0, cost_source: price.source, charged };
}

/** A client chooses the name, and it is shown in terminals. */
function printable(model: unknown): string {
  if (typeof model !== "string") return UNKNOWN_MODEL;
  return (
    model
      .slice(0, MAX_MODEL_NAME)
      .replace(/[\p{C}\p{Zl}\p{Zp}]/gu, "\uFFFD")
      .trim() || UNKNOWN_MODEL
  );
}
