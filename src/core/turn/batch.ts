import type { ToolCall } from "../transcript.ts";

/**
 * Gathers the calls of one step, so that they are handed over together. Upstream's count ends a batch.
 * The count can be too high or missing, so a spell of quiet ends it too.
 */
export class Batch {
  readonly #handOver: (calls: readonly ToolCall[]) => void;
  readonly #quietMs: number;
  #held: ToolCall[] = [];
  #arrived = 0;
  #expected = Number.POSITIVE_INFINITY;
  #quiet: NodeJS.Timeout | undefined;

  constructor(quietMs: number, handOver: (calls: readonly ToolCall[]) => void) {
    this.#quietMs = quietMs;
    this.#handOver = handOver;
  }

  add(call: ToolCall): void {
    this.#held.push(call);
    this.#arrived++;
    this.#quiet ??= setTimeout(() => this.flush(), this.#quietMs);
    this.#endIfComplete();
  }

  expect(count: number): void {
    if (count === 0) return;
    this.#expected = count;
    this.#endIfComplete();
  }

  /** Upstream is still at work, so the quiet has not begun. */
  postpone(): void {
    this.#quiet?.refresh();
  }

  /** The step is over: its count says nothing about the calls to come. */
  endStep(): void {
    this.flush();
    this.#arrived = 0;
    this.#expected = Number.POSITIVE_INFINITY;
  }

  flush(): void {
    const calls = this.discard();
    if (calls.length > 0) this.#handOver(calls);
  }

  discard(): readonly ToolCall[] {
    clearTimeout(this.#quiet);
    this.#quiet = undefined;
    return this.#held.splice(0);
  }

  #endIfComplete(): void {
    if (this.#arrived >= this.#expected) this.endStep();
  }
}
