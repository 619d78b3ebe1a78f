import type { RunEvent } from "../backend.ts";
import type { ToolResult } from "../transcript.ts";
import { addUsage, BYTES_PER_TOKEN, estimateCall, estimateParts, NO_USAGE, type Usage } from "../usage.ts";

/**
 * Follows the size of a turn's context: upstream's latest figure, plus an estimate for what came since.
 * Upstream reports a step only after its calls are answered, so a reply that ends in calls always needs the estimate.
 */
export class Meter {
  /** The latest step's prompt, what the model has made in that step, and the results that it has been given since. */
  #prompt: number;
  #made = 0;
  #answered = 0;
  /** The step is `measured` once upstream has reported it. Any further output or figure is the next step's. */
  #step: "open" | "answered" | "measured" = "open";
  #latest: Usage | undefined;
  #madeCalls = false;

  /** Output since the last `read`: as upstream counted it, and as estimated where it has not yet. */
  #counted = NO_USAGE;
  #uncounted = { output: 0, reasoning: 0 };

  constructor(estimatedPrompt: number) {
    this.#prompt = estimatedPrompt;
  }

  get context(): number {
    return Math.ceil(this.#prompt + this.#made + this.#answered);
  }

  observe(event: RunEvent): void {
    switch (event.type) {
      case "text":
      case "reasoning":
        this.#make(Buffer.byteLength(event.text) / BYTES_PER_TOKEN, event.type === "reasoning");
        break;
      case "call":
        this.#madeCalls = true;
        this.#make(estimateCall(event.call), false);
        break;
      case "usage":
        this.#measure(event.usage);
        break;
      case "total":
        // A sum over the run is the size of a context only if the run was a single step.
        if (!this.#latest && !this.#madeCalls) this.#measure(event.usage);
        break;
      case "context":
        if (!this.#latest && event.used > 0) this.#prompt = Math.max(0, event.used - this.#made - this.#answered);
        break;
    }
  }

  answer(result: ToolResult): void {
    this.#answered += estimateParts(result.content);
    if (this.#step === "open") this.#step = "answered";
  }

  /** Usage for a reply that ends now: the context that it was made from, and the output since the last reading. */
  read(): Usage {
    const input = this.#answered > 0 ? this.context : Math.ceil(this.#prompt);
    const cacheRead = Math.min(input, this.#latest?.cacheRead ?? 0);
    const usage = {
      input,
      cacheRead,
      cacheWrite: Math.min(input - cacheRead, this.#latest?.cacheWrite ?? 0),
      output: this.#counted.output + Math.ceil(this.#uncounted.output),
      reasoning: this.#counted.reasoning + Math.ceil(this.#uncounted.reasoning),
    };
    this.#counted = NO_USAGE;
    this.#uncounted = { output: 0, reasoning: 0 };
    return usage;
  }

  #make(tokens: number, isReasoning: boolean): void {
    if (this.#step !== "open") this.#nextStep();
    this.#made += tokens;
    this.#uncounted.output += tokens;
    if (isReasoning) this.#uncounted.reasoning += tokens;
  }

  #nextStep(): void {
    this.#prompt = this.context;
    this.#made = 0;
    this.#answered = 0;
    this.#step = "open";
  }

  #measure(usage: Usage): void {
    if (usage.input === 0) return;
    if (this.#step === "measured") this.#nextStep();
    this.#latest = usage;
    this.#prompt = usage.input;
    this.#made = usage.output;
    this.#step = "measured";
    // With nothing uncounted, the figure is for output that an earlier reading has covered.
    if (this.#uncounted.output > 0) this.#counted = addUsage(this.#counted, usage);
    this.#uncounted = { output: 0, reasoning: 0 };
  }
}
