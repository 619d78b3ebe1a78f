import { randomUUID } from "node:crypto";
import type { Bill } from "../core/bills.ts";
import type { Finish } from "../core/dialect.ts";
import type { ErrorCode } from "../core/error.ts";
import { addUsage, NO_USAGE } from "../core/usage.ts";
import type { Ledger } from "../store/ledger.ts";
import type { Continuation } from "./continuation.ts";
import type { Caller } from "./request.ts";

type Outcome = Finish["reason"] | ErrorCode | "cancelled";

/** Gathers one request's entry in the ledger. It outlives the request, until its estimates have been corrected. */
export class Receipt {
  /** Stays so if the request named no model that exists. */
  model = "unknown";
  conversation: string | undefined;
  continuation: Continuation | undefined;
  readonly #id = randomUUID();
  readonly #at = Date.now();
  readonly #started = performance.now();
  readonly #ledger: Ledger;
  readonly #caller: Pick<Caller, "owner" | "client">;
  readonly #onTrouble: (error: unknown) => void;
  readonly #bills: Bill[] = [];
  #firstOutputMs: number | undefined;
  #ending: { readonly outcome: Outcome; readonly durationMs: number } | undefined;

  constructor(ledger: Ledger, caller: Pick<Caller, "owner" | "client">, onTrouble: (error: unknown) => void) {
    this.#ledger = ledger;
    this.#caller = caller;
    this.#onTrouble = onTrouble;
  }

  noteOutput(): void {
    this.#firstOutputMs ??= this.#elapsedMs;
  }

  charge(bill: Bill): void {
    this.#bills.push(bill);
    bill.onCorrected = () => void this.#write();
  }

  /** Never rejects: a reply that has been paid for is not withheld for want of a record. */
  close(outcome: Outcome): Promise<void> {
    this.#ending = { outcome, durationMs: this.#elapsedMs };
    return this.#write();
  }

  get #elapsedMs(): number {
    return Math.round(performance.now() - this.#started);
  }

  async #write(): Promise<void> {
    if (!this.#ending) return;
    const usage = this.#bills.reduce((sum, bill) => addUsage(sum, bill.usage), NO_USAGE);
    await this.#ledger
      .record({
        id: this.#id,
        at: this.#at,
        owner: this.#caller.owner,
        client: this.#caller.client,
        model: this.model,
        conversation: this.conversation ?? null,
        way: this.continuation?.way ?? null,
        reason: this.continuation?.reason ?? null,
        outcome: this.#ending.outcome,
        first_output_ms: this.#firstOutputMs ?? null,
        duration_ms: this.#ending.durationMs,
        input_tokens: usage.input,
        output_tokens: usage.output,
        cache_read_tokens: usage.cacheRead,
        cache_write_tokens: usage.cacheWrite,
        reasoning_tokens: usage.reasoning,
        estimated: this.#bills.some(({ estimated }) => estimated) ? 1 : 0,
      })
      .catch(this.#onTrouble);
  }
}
