import type { Finish } from "../core/dialect.ts";
import type { ErrorCode } from "../core/error.ts";
import type { LedgerEntry } from "../core/ledger.ts";
import type { Bill } from "../core/turn/bills.ts";
import { addUsage, NO_USAGE } from "../core/usage.ts";
import type { Ledger } from "../store/ledger.ts";
import type { Continuation } from "./continuation.ts";

/** Is told of each request once, and of each bill once it is final. */
export interface Observer {
  request(entry: LedgerEntry): void;
  bill(model: string, bill: Bill): void;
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

interface Ending {
  readonly outcome: Finish["reason"] | ErrorCode | "cancelled" | "unfinished";
  readonly durationMs: number;
}

/** Gathers one request's entry in the ledger. It outlives the request, until its estimates have been corrected. */
export class UsageRecorder {
  /** Stays so if the request named no model that exists. */
  model = "unknown";
  conversation: string | undefined;
  continuation: Continuation | undefined;
  readonly #at = Date.now();
  readonly #started = performance.now();
  readonly #sinks: UsageSinks;
  readonly #caller: Payer;
  readonly #bills: Bill[] = [];
  #firstOutputMs: number | undefined;
  #ending: Ending | undefined;
  #write: Promise<unknown> | undefined;
  #draft: Promise<unknown> | undefined;

  constructor(sinks: UsageSinks, caller: Payer) {
    this.#sinks = sinks;
    this.#caller = caller;
  }

  /** Records an estimate while upstream is at work, so that a reply with calls need not wait for a commit. */
  draft(conversation: string, inputTokens: number): void {
    const { ledger, onTrouble } = this.#sinks;
    const entry = this.#entry({ outcome: "unfinished", durationMs: this.#elapsedMs });
    this.#draft = ledger.record({ ...entry, conversation, input_tokens: inputTokens, estimated: 1 }).catch(onTrouble);
  }

  noteOutput(): void {
    this.#firstOutputMs ??= this.#elapsedMs;
  }

  charge(bill: Bill): void {
    const { ledger, observer, onTrouble } = this.#sinks;
    const count = (): void => observer?.bill(this.model, bill);
    this.#bills.push(bill);
    if (bill.isFinal) count();
    bill.onFinal = () => {
      count();
      if (this.#ending && !bill.estimated) ledger.correct(this.#entry(this.#ending)).catch(onTrouble);
    };
  }

  /** Makes `close` wait for another write of the request's too, so that it can share the entry's commit. */
  include(write: Promise<unknown> | undefined): void {
    this.#write = write?.catch(this.#sinks.onTrouble);
  }

  /** Never rejects: a reply that has been paid for is not withheld for want of a record. */
  async close(outcome: Ending["outcome"]): Promise<void> {
    this.#ending = { outcome, durationMs: this.#elapsedMs };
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

  get #elapsedMs(): number {
    return Math.round(performance.now() - this.#started);
  }

  #entry({ outcome, durationMs }: Ending): LedgerEntry {
    const usage = this.#bills.reduce((sum, bill) => addUsage(sum, bill.usage), NO_USAGE);
    return {
      id: this.#caller.requestId,
      at: this.#at,
      owner: this.#caller.owner,
      client: this.#caller.client,
      model: this.model,
      conversation: this.conversation ?? null,
      way: this.continuation?.way ?? null,
      reason: this.continuation?.reason ?? null,
      outcome,
      first_output_ms: this.#firstOutputMs ?? null,
      duration_ms: durationMs,
      input_tokens: usage.input,
      output_tokens: usage.output,
      cache_read_tokens: usage.cacheRead,
      cache_write_tokens: usage.cacheWrite,
      reasoning_tokens: usage.reasoning,
      estimated: this.#bills.some(({ estimated }) => estimated) ? 1 : 0,
    };
  }
}
