import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { LedgerEntry } from "../core/ledger.ts";
import type { Step } from "../core/turn/steps.ts";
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
  readonly #tokens = new Counter({
    name: "caretgate_tokens_total",
    help: "Tokens billed. Input includes cache reads and writes, and output includes reasoning.",
    labelNames: ["model", "kind", "estimated"],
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

  request({ model, outcome, way, reason, first_output_ms }: LedgerEntry): void {
    this.#requests.inc({ model, outcome });
    if (way) this.#continuations.inc({ way, reason: reason ?? "" });
    if (first_output_ms !== null) this.#firstToken.observe({ model }, first_output_ms / 1000);
  }

  step(model: string, { usage, billed }: Step): void {
    for (const [field, kind] of Object.entries(TOKEN_KINDS)) {
      this.#tokens.inc(
        { model, kind, estimated: String(!billed) },
        Math.max(0, usage[field as keyof typeof TOKEN_KINDS]),
      );
    }
  }
}
