import { Channel } from "../async/channel.ts";
import { Deadline } from "../async/deadline.ts";
import { withRetries } from "../async/retry.ts";
import type {
  Answer,
  Backend,
  BuiltinEvent,
  Checkpoint,
  Delta,
  Ending,
  Run,
  RunEvent,
  RunRequest,
  Search,
} from "../backend.ts";
import { CaretgateError, hasOverflowWording, overflowError } from "../error.ts";
import { newCallId } from "../ids.ts";
import type { Bill, Price } from "../price.ts";
import type { ToolCall } from "../transcript.ts";
import { BYTES_PER_TOKEN, estimateCall, estimateParts } from "../usage.ts";
import { Batch } from "./batch.ts";
import { type Step, Steps, shareBill } from "./steps.ts";
import { ThinkTags } from "./think-tags.ts";

export interface Timing {
  /** How long upstream may make no progress while it owes the next move. */
  readonly stallMs: number;
  /** How long a call may wait for its answer. */
  readonly parkMs: number;
}

export interface ContextWindow {
  /** The best figure that there is. It is a guess until it is configured, or a run has reported it. */
  readonly size: number;
  /** The most that is worth sending: the size if that is known, and otherwise that of the largest models. */
  readonly limit: number;
  /** Is told what upstream says the size is. */
  report(size: number): void;
}

export interface TurnOptions {
  readonly timing: Timing;
  readonly window: ContextWindow;
  /** An estimate of everything that the model reads in its first step. */
  readonly promptTokens: number;
  readonly price?: Price | undefined;
  /** Hands each call over as it comes, instead of with the rest of its step. */
  readonly unbatched?: boolean;
  readonly nodeId?: string | undefined;
  /** Is told of each step once, when the model has stopped writing it. */
  readonly onStep: (step: Step) => void;
}

/**
 * How far upstream got with the last thing that we gave it: it cannot have begun, it showed no sign of life, it showed
 * one, or it produced text or a call.
 */
export type Progress = "unsent" | "sent" | "heard" | "output";

export type TurnEnding =
  | { readonly type: "completed"; readonly checkpoint?: Checkpoint | undefined }
  | { readonly type: "cancelled" }
  | { readonly type: "failed"; readonly error: CaretgateError; readonly progress: Progress };

/** `calls` and a `permission` carry ids of our own, and wait for `TurnDriver.answer`. A late sibling comes as further `calls`. */
export type TurnEvent =
  | Delta
  | Search
  /** The deltas that follow are those of a later step than the ones before. */
  | { readonly type: "step" }
  | { readonly type: "calls"; readonly calls: readonly ToolCall[] }
  | Extract<RunEvent, { type: "permission" }>
  | BuiltinEvent
  | TurnEnding;

/** Gaps of 1.2 s between the calls of one step are reported. */
const QUIET_MS = 1500;
const MAX_REFUSALS = 20;
/** From this share of the window up, an unexplained `exhausted` is taken for overflow. */
const NEARLY_FULL = 0.6;
/** Bounds the memory that one step can take, whether or not anyone reads it. */
const MAX_STEP_BYTES = 64 * 1024 * 1024;
const BYTES_PER_DELTA = 64;

/** Drives one run to its end. The turn and each of its calls settle once, and every wait has a deadline. */
export class TurnDriver {
  readonly steps: Steps;
  /** Resolves at the first event. It gives the ending, if there was nothing before that. */
  readonly began: Promise<TurnEnding | undefined>;
  readonly ended: Promise<TurnEnding>;
  readonly #options: TurnOptions;
  readonly #events = new Channel<TurnEvent>();
  readonly #beginning = Promise.withResolvers<TurnEnding | undefined>();
  readonly #ending = Promise.withResolvers<TurnEnding>();
  readonly #batch = new Batch(QUIET_MS, (calls) => this.#emit({ type: "calls", calls }));
  readonly #thinkTags = new ThinkTags((delta) => this.#emit(delta));
  /** Upstream's id for each of our calls that has no answer yet, and the same ids as a set. */
  readonly #open = new Map<string, string>();
  readonly #openUpstream = new Set<string>();
  readonly #runningBuiltins = new Set<string>();
  #run: Run | undefined;
  #deadline: Deadline | undefined;
  /** A model may have nothing to add to a tool's result, but it must say something to a message. */
  #owesOutput: boolean;
  #progress: Progress = "sent";
  #bill: Bill | undefined;
  #hasSpoken = false;
  #refusals = 0;
  #stepBytes = 0;

  constructor(backend: Backend, request: RunRequest, options: TurnOptions) {
    this.#options = options;
    this.steps = new Steps(options.promptTokens, options.onStep, options.price);
    this.began = this.#beginning.promise;
    this.ended = this.#ending.promise;
    this.#owesOutput = request.messages.at(-1)?.role !== "tool";
    this.#awaitUpstream();
    this.#drive(this.#start(backend, request)).catch((caught: unknown) => this.fail(CaretgateError.from(caught)));
  }

  /** In order, closed by one `TurnEnding`. A reader may leave after `calls`, and a later one goes on from there. */
  get events(): AsyncIterable<TurnEvent> {
    return this.#events;
  }

  get isOver(): boolean {
    return this.#events.closed;
  }

  get hasOpenCalls(): boolean {
    return this.#open.size > 0;
  }

  /** Does nothing for a call that is not open. */
  answer(callId: string, result: Answer): void {
    const upstreamId = this.#open.get(callId);
    if (upstreamId === undefined || this.isOver) return;
    this.#open.delete(callId);
    this.#openUpstream.delete(upstreamId);
    this.#progress = "sent";
    this.#refusals = 0;
    this.#stepBytes = 0;
    if (this.steps.addResult(upstreamId, estimateParts(result.content))) this.#batch.endStep();
    else this.#batch.flush();
    if (this.#open.size === 0) this.#awaitUpstream();
    else this.#deadline?.refresh();
    this.#run?.answer(upstreamId, result);
  }

  cancel(): void {
    this.#end({ type: "cancelled" });
  }

  fail(error: CaretgateError): void {
    this.#end({ type: "failed", error, progress: this.#progress });
  }

  /** Gives the run's first event. This is apart from `#drive`, which would keep the history for as long as the run. */
  #start(backend: Backend, request: RunRequest): Promise<RunEvent> {
    const attempt = async (): Promise<RunEvent> => {
      if (this.isOver) return { type: "cancelled" };
      this.#run = backend.start(request);
      return (await this.#run.events.next()).value;
    };
    return withRetries(attempt, isSafeToRetry);
  }

  async #drive(first: Promise<RunEvent>): Promise<void> {
    this.#handle(await first);
    for await (const event of this.#run?.events ?? []) this.#handle(event);
  }

  #handle(event: RunEvent): void {
    if (this.isOver) return;
    if (event.type === "completed" || event.type === "cancelled" || event.type === "failed") {
      this.#finish(event);
      return;
    }
    if (this.#progress === "sent") this.#progress = "heard";
    this.#batch.postpone();
    if (this.#open.size === 0) this.#deadline?.refresh();
    switch (event.type) {
      case "text":
      case "reasoning":
        this.#say(event);
        break;
      case "call":
      case "permission":
        this.#hold(event);
        break;
      case "builtin-started":
      case "builtin-finished":
        this.#follow(event);
        break;
      case "search":
        this.steps.suspectCall();
        this.#thinkTags.flush();
        this.#emit(event);
        break;
      case "batch":
        if (event.count > 0) this.steps.suspectCall();
        this.#batch.expect(event.count);
        break;
      case "usage":
        this.steps.report(event.usage);
        this.#batch.endStep();
        break;
      case "total":
        this.steps.reportTotal(event.usage);
        this.#bill = event.bill;
        break;
      case "refusal":
        this.steps.suspectCall();
        this.#countRefusal(event.tool);
        break;
      case "context":
        this.steps.reportContext(event.used);
        if (event.window > 0) this.#options.window.report(event.window);
        break;
      case "progress":
        if (event.isCall) this.steps.suspectCall();
        break;
    }
  }

  #say(delta: Delta): void {
    if (!delta.text) return;
    if (this.steps.addOutput(Buffer.byteLength(delta.text) / BYTES_PER_TOKEN, delta.type === "reasoning")) {
      this.#thinkTags.flush();
      if (this.#hasSpoken) this.#events.push({ type: "step" });
      this.#hasSpoken = true;
    }
    this.#thinkTags.push(delta);
    this.#stepBytes += BYTES_PER_DELTA + 2 * delta.text.length;
    if (this.#stepBytes > MAX_STEP_BYTES) {
      this.fail(new CaretgateError("breaker", "The model's reply grew past any plausible size, and was ended."));
    }
  }

  #hold(event: Extract<RunEvent, { type: "call" | "permission" }>): void {
    const { call } = event;
    if (this.#openUpstream.has(call.id)) return;
    if (this.#open.size === 0) this.#awaitAnswers();
    if (event.type === "call") this.steps.addCall(call.id, estimateCall(call));
    const id = newCallId(this.#options.nodeId);
    this.#open.set(id, call.id);
    this.#openUpstream.add(call.id);
    this.#thinkTags.flush();
    if (event.type === "permission") this.#emit({ ...event, call: { ...call, id } });
    else this.#batch.add({ ...call, id });
    if (this.#options.unbatched) this.#batch.flush();
  }

  #follow(event: BuiltinEvent): void {
    if (event.type === "builtin-started") {
      this.#runningBuiltins.add(event.call.id);
      this.steps.addCall(event.call.id, estimateCall(event.call));
    } else {
      this.#runningBuiltins.delete(event.callId);
      this.steps.addResult(event.callId, estimateParts(event.result.content));
    }
    if (this.#open.size === 0) this.#awaitUpstream();
    this.#thinkTags.flush();
    this.#emit(event);
  }

  #emit(event: TurnEvent): void {
    if (this.#progress !== "output") this.#beginning.resolve(undefined);
    if (event.type !== "search") this.#owesOutput = false;
    this.#progress = "output";
    this.#events.push(event);
  }

  #countRefusal(tool: string): void {
    if (++this.#refusals < MAX_REFUSALS) return;
    const message = `The model kept asking for built-in tools (last "${tool}"), which are switched off, and was stopped.`;
    this.fail(new CaretgateError("breaker", message));
  }

  /** A built-in tool such as a shell can rightly be silent for as long as any other tool. */
  #awaitUpstream(): void {
    if (this.#runningBuiltins.size > 0) this.#awaitAnswers();
    else this.#setDeadline(this.#options.timing.stallMs, "The model made no progress");
  }

  #awaitAnswers(): void {
    this.#setDeadline(this.#options.timing.parkMs, "A tool call got no answer");
  }

  #setDeadline(ms: number, what: string): void {
    this.#deadline?.clear();
    this.#deadline = new Deadline(ms, () => this.fail(new CaretgateError("timeout", `${what} for ${ms / 1000} s.`)));
  }

  #finish(ending: Ending): void {
    if (ending.type === "completed") {
      this.#thinkTags.flush();
      this.#batch.flush();
    }
    if (ending.type === "failed") {
      if (!ending.accepted && this.#progress === "sent") this.#progress = "unsent";
      this.fail(this.#explain(ending.error));
    } else if (ending.type === "cancelled") {
      this.#end(ending);
    } else if (this.#owesOutput) {
      this.fail(new CaretgateError("upstream", "The model ended its turn without any output."));
    } else {
      this.#end(ending);
    }
  }

  /** Only the turn knows how full the context is, which settles what some failures mean. */
  #explain(error: CaretgateError): CaretgateError {
    const { size } = this.#options.window;
    const isOverflow =
      error.code === "overflow"
        ? !hasOverflowWording(error)
        : error.code === "exhausted" && this.steps.context >= NEARLY_FULL * size;
    return isOverflow ? overflowError(this.steps.context, size) : error;
  }

  #end(ending: TurnEnding): void {
    if (this.isOver) return;
    this.#deadline?.clear();
    this.#batch.discard();
    this.steps.close(ending.type === "failed" && ending.error.code !== "timeout");
    if (this.#bill) shareBill(this.steps.charged, this.#bill);
    this.#events.close(ending);
    this.#beginning.resolve(ending);
    this.#ending.resolve(ending);
    this.#run?.cancel();
  }
}

function isSafeToRetry(first: RunEvent): boolean {
  return first.type === "failed" && !first.accepted && first.error.code === "unavailable";
}
