import type { Backend, BilledRun } from "../core/backend.ts";
import { CaretgateError } from "../core/error.ts";
import { type Step, shareBill } from "../core/turn/steps.ts";
import type { Usage } from "../core/usage.ts";
import { totalOf } from "./usage-recorder.ts";

export interface BillTiming {
  /** The wait before each time that a run is asked about. */
  readonly delaysMs: readonly number[];
  /** The least time between two questions. */
  readonly gapMs: number;
}

/** A run that has ended. */
export interface UnbilledRun {
  readonly conversationId: string;
  readonly steps: readonly Step[];
  /** Whether upstream has had no run under that id before. */
  readonly isFirst: boolean;
}

interface Waiting extends UnbilledRun {
  tries: number;
  dueAt: number;
}

export const BILL_TIMING: BillTiming = { delaysMs: [5000, 30_000, 300_000], gapMs: 1000 };
const MAX_WAITING = 1000;

/** Asks one account what its runs cost, off every request's path. A run that gets no answer keeps its estimate. */
export class LateBills {
  readonly #ask: NonNullable<Backend["billedRuns"]>;
  readonly #timing: BillTiming;
  readonly #onRefused: () => void;
  /** Oldest first. */
  readonly #waiting = new Set<Waiting>();
  /** The latest of upstream's runs that were matched to one of ours. */
  readonly #matched = new Set<string>();
  #state: "idle" | "asking" | "stopped" = "idle";
  #timer: NodeJS.Timeout | undefined;
  #notBefore = 0;

  constructor(ask: NonNullable<Backend["billedRuns"]>, timing: BillTiming, onRefused: () => void) {
    this.#ask = ask;
    this.#timing = timing;
    this.#onRefused = onRefused;
  }

  expect(run: UnbilledRun): void {
    if (this.#state === "stopped" || run.steps.length === 0) return;
    const waiting = { ...run, tries: 0, dueAt: 0 };
    addBounded(this.#waiting, waiting);
    this.#postpone(waiting);
    this.#schedule();
  }

  stop(): void {
    this.#state = "stopped";
    clearTimeout(this.#timer);
    this.#waiting.clear();
  }

  #schedule(): void {
    if (this.#state !== "idle") return;
    let next: Waiting | undefined;
    for (const run of this.#waiting) if (!next || run.dueAt < next.dueAt) next = run;
    clearTimeout(this.#timer);
    if (!next) return;
    const { conversationId, dueAt } = next;
    const ms = Math.max(dueAt, this.#notBefore) - performance.now();
    this.#timer = setTimeout(() => this.#askAbout(conversationId, dueAt), Math.max(0, ms)).unref();
  }

  /** One answer serves all of a conversation's runs, but counts as a try only for those that were due. */
  async #askAbout(conversationId: string, dueAt: number): Promise<void> {
    this.#state = "asking";
    const now = Math.max(dueAt, performance.now());
    const answer = await this.#ask(conversationId).catch(CaretgateError.from);
    if (this.#state !== "asking") return;
    if (answer instanceof CaretgateError && (answer.code === "forbidden" || answer.code === "unauthenticated")) {
      this.stop();
      return this.#onRefused();
    }
    for (const run of this.#waiting) {
      if (run.conversationId !== conversationId) continue;
      const billed = answer instanceof CaretgateError ? undefined : this.#match(run, answer);
      if (billed?.bill) {
        this.#waiting.delete(run);
        addBounded(this.#matched, billed.id);
        shareBill(run.steps, billed.bill);
      } else if (run.dueAt <= now) {
        this.#postpone(run);
      }
    }
    const pause = answer instanceof CaretgateError ? (answer.retryAfterSeconds ?? 0) * 1000 : 0;
    this.#notBefore = performance.now() + Math.max(this.#timing.gapMs, pause);
    this.#state = "idle";
    this.#schedule();
  }

  /** Upstream's ids mean nothing to us, so a run is known by its tokens, or by being its conversation's only one. */
  #match({ steps, isFirst }: Waiting, all: readonly BilledRun[]): BilledRun | undefined {
    const unmatched = all.filter(({ id }) => !this.#matched.has(id));
    const ours = totalOf(steps);
    const wasReported = steps.every(({ billed }) => billed);
    const same = unmatched.find(({ usage }) => isSame(ours, usage));
    // A run that upstream has reported in full is not matched to a part of itself.
    return same ?? (isFirst && all.length === 1 && !wasReported ? unmatched[0] : undefined);
  }

  #postpone(run: Waiting): void {
    const delay = this.#timing.delaysMs[run.tries++];
    if (delay === undefined) this.#waiting.delete(run);
    else run.dueAt = performance.now() + delay;
  }
}

/** It is not known whether a bill counts cached tokens as input, as a run does. */
function isSame(ours: Usage, billed: Usage): boolean {
  const inputs = [billed.input, billed.input + billed.cacheRead + billed.cacheWrite];
  return ours.output === billed.output && inputs.includes(ours.input);
}

function addBounded<T>(set: Set<T>, item: T): void {
  set.add(item);
  if (set.size > MAX_WAITING) set.delete(set.values().next().value as T);
}
