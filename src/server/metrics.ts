import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { LedgerEntry } from "../core/ledger.ts";
import type { Step } from "../core/turn/steps.ts";
import { combineUsage, NO_USAGE, type Usage } from "../core/usage.ts";
import type { Observer } from "../runs/usage-recorder.ts";

const SECONDS = [0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 120, 300];
const TOKEN_KINDS = {
  input: "input",
  output: "output",
  cacheRead: "cache_read",
  cacheWrite: "cache_write",
  reasoning: "reasoning",
} as const;

/** This process's figures, for Prometheus. No label holds anything that a client can choose freely. */
export class Metrics implements Observer {
  readonly registry = new Registry();
  readonly #registers = [this.registry];
  readonly #requests = new Counter({
    name: "caretgate_requests_total",
    help: "Model requests and the steps of hosted turns.",
    labelNames: ["model", "outcome"],
    registers: this.#registers,
  });
  readonly #continuations = new Counter({
    name: "caretgate_continuations_total",
    help: "Requests by the way in which they continued, and the reason for a rebuild.",
    labelNames: ["way", "reason"],
    registers: this.#registers,
  });
  /** Each model's tokens since the last scrape. Adding them to the counter at each step would take far longer. */
  readonly #unscraped = { billed: new Map<string, Usage>(), estimated: new Map<string, Usage>() };
  readonly #tokens = new Counter({
    name: "caretgate_tokens_total",
    help: "Tokens billed. Input includes cache reads and writes, and output includes reasoning.",
    labelNames: ["model", "kind", "estimated"],
    registers: this.#registers,
    collect: () => this.#countTokens(),
  });
  /** Gauges, since they fall when a lower figure replaces an estimate. */
  readonly #cost = new Gauge({
    name: "caretgate_cost_dollars",
    help: "The value at list price, in US dollars, of the priced use since this process started.",
    labelNames: ["model"],
    registers: this.#registers,
  });
  readonly #unpriced = new Gauge({
    name: "caretgate_unpriced_tokens",
    help: "The input and output tokens that caretgate_cost_dollars leaves out, for want of a price.",
    labelNames: ["model"],
    registers: this.#registers,
  });
  readonly #charged = new Counter({
    name: "caretgate_charged_dollars_total",
    help: "What Cursor says that it charged, in US dollars. Use within a plan is charged nothing.",
    labelNames: ["model"],
    registers: this.#registers,
  });
  readonly #firstToken = new Histogram({
    name: "caretgate_time_to_first_token_seconds",
    help: "Time from a request to the model's first output.",
    labelNames: ["model"],
    buckets: SECONDS,
    registers: this.#registers,
  });

  /** Adds the process's own memory, CPU time and event-loop delay. They are sampled for as long as it lives. */
  withProcess(): this {
    // At the default of 10 ms, an idle gateway would wake a hundred times a second.
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 200 });
    // These count that interval as delay.
    for (const figure of ["min", "max", "mean", "stddev", "p50", "p90", "p99"]) {
      this.registry.removeSingleMetric(`nodejs_eventloop_lag_${figure}_seconds`);
    }
    return this;
  }

  /** A figure that cannot be read is left as it was. */
  gauge(name: string, help: string, read: () => number | Promise<number>): void {
    const collect = async (): Promise<void> => gauge.set(await read());
    const gauge = new Gauge({ name, help, registers: this.#registers, collect: () => collect().catch(() => {}) });
  }

  request(entry: LedgerEntry): void {
    const { model, outcome, way, reason, first_output_ms } = entry;
    this.correction(undefined, entry);
    this.#requests.inc({ model, outcome });
    if (way) this.#continuations.inc({ way, reason: reason ?? "" });
    if (first_output_ms !== null) this.#firstToken.observe({ model }, first_output_ms / 1000);
  }

  correction(before: LedgerEntry | undefined, after: LedgerEntry): void {
    const labels = { model: after.model };
    const [cost, unpriced] = [(after.cost ?? 0) - (before?.cost ?? 0), unpricedIn(after) - unpricedIn(before)];
    if (cost !== 0) this.#cost.inc(labels, cost);
    if (unpriced !== 0) this.#unpriced.inc(labels, unpriced);
    if (after.charged !== null) this.#charged.inc(labels, Math.max(0, after.charged - (before?.charged ?? 0)));
  }

  step(model: string, { usage, billed }: Step): void {
    const sums = this.#unscraped[billed ? "billed" : "estimated"];
    sums.set(
      model,
      combineUsage(sums.get(model) ?? NO_USAGE, usage, (sum, tokens) => sum + Math.max(0, tokens)),
    );
  }

  #countTokens(): void {
    for (const [source, sums] of Object.entries(this.#unscraped)) {
      for (const [model, usage] of sums) {
        for (const [field, kind] of Object.entries(TOKEN_KINDS)) {
          this.#tokens.inc({ model, kind, estimated: String(source === "estimated") }, usage[field as keyof Usage]);
        }
      }
      sums.clear();
    }
  }
}

function unpricedIn(entry: LedgerEntry | undefined): number {
  return entry?.cost === null ? entry.input_tokens + entry.output_tokens : 0;
}
