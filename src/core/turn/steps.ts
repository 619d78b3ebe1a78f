import { type Bill, costOf, type Price } from "../price.ts";
import { addUsage, combineUsage, NO_USAGE, type Usage } from "../usage.ts";

/** One model call within a run. Its sizes are in tokens, and are estimates until upstream reports them. */
export class Step {
  /** It is `calling` from its first call until all of its calls have results. */
  state: "generating" | "calling" | "ended" = "generating";
  readonly startedAt = performance.now();
  firstOutputAt: number | undefined;
  prompt: number;
  output = 0;
  reasoning = 0;
  results = 0;
  /** The latest report, whose cached share the estimates assume. */
  lastReport: Usage | undefined;
  /** What upstream charged for it, once it has said. */
  billed: Usage | undefined;
  /** False while `usage` is an estimate that may yet be replaced. `onFinal` is called when that changes. */
  isFinal = false;
  onFinal: (() => void) | undefined;
  readonly price: Price | undefined;
  /** Its share of upstream's bill for the run, which may come long after the run. `onBill` is called then. */
  bill: Bill | undefined;
  onBill: (() => void) | undefined;

  constructor(prompt: number, price: Price | undefined, lastReport?: Usage) {
    this.prompt = prompt;
    this.price = price;
    this.lastReport = lastReport;
  }

  get usage(): Usage {
    return this.billed ?? usageOf(this.prompt, this.output, this.reasoning, this.lastReport);
  }

  /** Its value in dollars: by upstream's bill, or else by its price, if it has one. */
  get cost(): number | undefined {
    return this.bill?.cost ?? (this.price && costOf(this.usage, this.price.ratesAt(this.prompt)));
  }
}

/** Upstream bills a whole run. Each step gets a share by its estimated cost or, without a price, by its tokens. */
export function shareBill(steps: readonly Step[], { cost, charged }: Bill): void {
  const weights = steps.map((step) => step.cost ?? sizeOf(step.usage));
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  for (const [at, step] of steps.entries()) {
    const share = total > 0 ? (weights[at] ?? 0) / total : 1 / steps.length;
    step.bill = { cost: cost === undefined ? undefined : cost * share, charged: charged * share };
  }
  for (const step of steps) step.onBill?.();
}

/**
 * Divides a run into steps, and follows what each cost and how large the context is. A step ends when all of its calls
 * have results, when upstream reports it, or when the model writes again after a call that upstream kept to itself.
 * Upstream reports a step with calls only after they are answered, by which time the next step has begun.
 */
export class Steps {
  /** Those that `onStep` has been told of. */
  readonly charged: Step[] = [];
  readonly #onStep: (step: Step) => void;
  #current: Step;
  /** The ids of the calls that have no result yet. */
  readonly #pending = new Set<string>();
  /** The steps that upstream has not reported, and those that `read` has not counted, oldest first. */
  #unreported: Step[];
  #unread: Step[];
  #reported = NO_USAGE;
  #madeCalls = false;
  /** The model has written something in this step and then made a call, of which we have only had a sign. */
  #awaitsHiddenCall = false;
  #reportedContext = Number.POSITIVE_INFINITY;

  /** `onStep` is told of each step once, when the model has stopped writing it. */
  constructor(promptTokens: number, onStep: (step: Step) => void, price?: Price) {
    this.#onStep = (step) => {
      this.charged.push(step);
      onStep(step);
    };
    this.#current = new Step(promptTokens, price);
    this.#unreported = [this.#current];
    this.#unread = [this.#current];
  }

  get context(): number {
    const { prompt, output, results } = this.#current;
    return Math.ceil(prompt + output + results);
  }

  /** An estimate of what the next step will read. */
  get nextInput(): Usage {
    return usageOf(this.context, 0, 0, this.#current.lastReport);
  }

  /** Says whether this is the first output of its step. */
  addOutput(tokens: number, isReasoning = false): boolean {
    if (this.#current.state === "ended" || this.#awaitsHiddenCall) this.#begin();
    const step = this.#current;
    step.output += tokens;
    if (isReasoning) step.reasoning += tokens;
    if (step.firstOutputAt !== undefined) return false;
    step.firstOutputAt = performance.now();
    return true;
  }

  /** Takes a sign that the model has made a call. Upstream may answer that itself, as it does a look-up of tools. */
  suspectCall(): void {
    this.#madeCalls = true;
    this.#awaitsHiddenCall = this.#pending.size === 0 && this.#current.firstOutputAt !== undefined;
  }

  addCall(id: string, tokens: number): void {
    this.#awaitsHiddenCall = false;
    this.addOutput(tokens);
    this.#madeCalls = true;
    this.#pending.add(id);
    this.#advance("calling");
  }

  /** Says whether this result ended the step. */
  addResult(id: string, tokens: number): boolean {
    this.#current.results += tokens;
    if (!this.#pending.delete(id) || this.#pending.size > 0) return false;
    this.#begin();
    return true;
  }

  /**
   * Takes upstream's figure for one model call. A sibling call that comes late makes one model call look like several
   * steps, so the figure covers every step that has ended without one, and the first of them is billed for it.
   */
  report(usage: Usage): void {
    if (this.#unreported.length === 0) this.#begin();
    const current = this.#current;
    const covered = this.#unreported.splice(0, Math.max(1, this.#unreported.length - 1));
    const [first = current] = covered;
    this.#reported = addUsage(this.#reported, usage);
    if (usage.input > 0) {
      measure(first, usage);
      current.lastReport = usage;
      if (first !== current) current.prompt = covered.reduce((sum, step) => sum + step.results, sizeOf(usage));
    }
    for (const step of covered) finalise(step, step === first ? usage : NO_USAGE);
    if (first === current && this.#pending.size === 0) this.#advance("ended");
  }

  /** Takes upstream's figure for the whole run. Whatever no step was billed for goes on the last one. */
  reportTotal(usage: Usage): void {
    if (usage.input === 0) return;
    const rest = combineUsage(usage, this.#reported, (all, known) => Math.max(0, all - known));
    // A sum over the run is the size of a context only if the run was a single step.
    if (!this.#current.lastReport && !this.#madeCalls && usage.input <= this.#reportedContext) {
      this.report(usage);
      return;
    }
    for (const step of this.#unreported.splice(0)) finalise(step, step === this.#current ? rest : NO_USAGE);
    if (this.#current.billed !== rest && sizeOf(rest) > 0)
      this.#onStep(finalise(new Step(0, this.#current.price), rest));
  }

  /** Takes upstream's figure for the size of the context. A step's own report beats it, unless that was really a sum. */
  reportContext(used: number): void {
    if (used === 0) return;
    const step = this.#current;
    this.#reportedContext = used;
    if (!step.lastReport || (step.state === "ended" && used < step.prompt))
      step.prompt = Math.max(0, used - step.output - step.results);
  }

  /** Usage for a reply that ends now: the context that it was made from, and the output since the last reading. */
  read(): Usage {
    const { prompt, results, lastReport } = this.#current;
    const steps = this.#unread.splice(0);
    const sum = (size: "output" | "reasoning"): number => steps.reduce((total, step) => total + step[size], 0);
    return usageOf(results > 0 ? this.context : prompt, sum("output"), sum("reasoning"), lastReport);
  }

  /** The run is over, so the estimates stand. If upstream `refused` the last step, it cost nothing. */
  close(refused: boolean): void {
    for (const step of this.#unreported.splice(0)) finalise(step, undefined);
    if (!refused || this.#current.firstOutputAt !== undefined) this.#advance("ended");
  }

  #begin(): void {
    this.#advance("ended");
    this.#awaitsHiddenCall = false;
    this.#current = new Step(this.context, this.#current.price, this.#current.lastReport);
    this.#unreported.push(this.#current);
    this.#unread.push(this.#current);
  }

  #advance(state: "calling" | "ended"): void {
    const step = this.#current;
    const wasGenerating = step.state === "generating";
    step.state = state;
    if (wasGenerating) this.#onStep(step);
  }
}

function usageOf(prompt: number, output: number, reasoning: number, report = NO_USAGE): Usage {
  const input = Math.ceil(prompt);
  const cacheRead = Math.min(input, report.cacheRead);
  const cacheWrite = Math.min(input - cacheRead, report.cacheWrite);
  return { input, cacheRead, cacheWrite, output: Math.ceil(output), reasoning: Math.ceil(reasoning) };
}

function sizeOf({ input, output }: Usage): number {
  return input + output;
}

function measure(step: Step, { input, output, reasoning }: Usage): void {
  Object.assign(step, { prompt: input, output, reasoning });
}

function finalise(step: Step, billed: Usage | undefined): Step {
  step.billed = billed;
  step.isFinal = true;
  step.onFinal?.();
  return step;
}
