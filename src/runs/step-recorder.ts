import { newRequestId } from "../core/ids.ts";
import type { Step } from "../core/turn/steps.ts";
import { NO_SPEND, type Spend } from "./budgets.ts";
import type { Continuation } from "./continuation.ts";
import {
  type EntryOutcome,
  type Payer,
  type Recorder,
  type Tariff,
  UsageRecorder,
  type UsageSinks,
} from "./usage-recorder.ts";

/** Records a run that no client drives as if one did: with an entry for each step that makes calls, and one for the end. */
export class StepRecorder implements Recorder {
  readonly steps: Step[] = [];
  readonly #sinks: UsageSinks;
  readonly #payer: Omit<Payer, "requestId">;
  readonly #tariff: Tariff;
  #course: readonly [conversation: string, continuation: Continuation] | undefined;
  #entry: UsageRecorder | undefined;

  constructor(sinks: UsageSinks, payer: Omit<Payer, "requestId">, tariff: Tariff) {
    this.#sinks = sinks;
    this.#payer = payer;
    this.#tariff = tariff;
  }

  get unrecorded(): Spend {
    return this.#entry?.unrecorded ?? NO_SPEND;
  }

  announce(conversation: string, continuation: Continuation): void {
    this.#course = [conversation, continuation];
    this.#open().announce(conversation, continuation);
  }

  charge(step: Step): void {
    this.steps.push(step);
    this.#open(step.startedAt).charge(step);
    if (step.state === "calling") void this.close("calls");
  }

  /** Closes the open entry. A failure gets an entry even if it cost nothing. */
  async close(outcome: EntryOutcome): Promise<void> {
    const entry = outcome === "cancelled" || outcome === "done" ? this.#entry : this.#open();
    this.#entry = undefined;
    this.#course &&= [this.#course[0], { way: "live" }];
    await entry?.close(outcome);
  }

  #open(started?: number): UsageRecorder {
    if (this.#entry) return this.#entry;
    this.#entry = new UsageRecorder(this.#sinks, { ...this.#payer, requestId: newRequestId() }, started);
    this.#entry.tariff = this.#tariff;
    if (this.#course) this.#entry.announce(...this.#course);
    return this.#entry;
  }
}
