import { Channel } from "../async/channel.ts";
import { withRetries } from "../async/retry.ts";
import type { Backend, BuiltinEvent, Checkpoint, Delta, Ending, Run, RunEvent, RunRequest } from "../backend.ts";
import { CaretgateError, hasOverflowWording, overflowError } from "../error.ts";
import { newCallId } from "../ids.ts";
import type { ToolCall, ToolResult } from "../transcript.ts";
import { Batch } from "./batch.ts";
import { Bills } from "./bills.ts";
import { Meter } from "./meter.ts";
import { ThinkTags } from "./think-tags.ts";

export interface Timing {
  /** How long upstream may make no progress while it owes the next move. */
  readonly stallMs: number;
  /** How long a call may wait for its answer. */
  readonly parkMs: number;
}

export interface ContextWindow {
  readonly size: number;
  /** Is told what upstream says the size is. */
  report(size: number): void;
}

export interface TurnOptions {
  readonly timing: Timing;
  readonly window: ContextWindow;
  /** An estimate of everything that the model reads in its first step. */
  readonly promptTokens: number;
  /** Hands each call over as it comes, instead of with the rest of its step. */
  readonly unbatched?: boolean;
  readonly nodeId?: string | undefined;
}

export type TurnEnding =
  | { readonly type: "completed"; readonly checkpoint?: Checkpoint | undefined }
  | { readonly type: "cancelled" }
  /** `heard` says whether upstream showed any sign of life after the last thing that we sent it. */
  | { readonly type: "failed"; readonly error: CaretgateError; readonly heard: boolean };

/** `calls` and a `permission` carry ids of our own, and wait for `TurnDriver.answer`. A late sibling comes as further `calls`. */
export type TurnEvent =
  | Delta
  | { readonly type: "calls"; readonly calls: readonly ToolCall[] }
  | Extract<RunEvent, { type: "permission" }>
  | BuiltinEvent
  | TurnEnding;

const QUIET_MS = 1000;
const MAX_REFUSALS = 20;
/** From this share of the window up, an unexplained `exhausted` is taken for overflow. */
const NEARLY_FULL = 0.6;
/** Bounds the memory that one step can take, whether or not anyone reads it. */
const MAX_STEP_BYTES = 64 * 1024 * 1024;
const BYTES_PER_DELTA = 64;

/** Drives one run to its end. The turn and each of its calls settle once, and every wait has a deadline. */
export class TurnDriver {
  readonly meter: Meter;
  readonly bills = new Bills();
  readonly ended: Promise<TurnEnding>;
  readonly #options: TurnOptions;
  readonly #events = new Channel<TurnEvent>();
  readonly #ending = Promise.withResolvers<TurnEnding>();
  readonly #batch = new Batch(QUIET_MS, (calls) => this.#events.push({ type: "calls", calls }));
  readonly #thinkTags = new ThinkTags((delta) => {
    this.#owesOutput = false;
    this.#events.push(delta);
  });
  /** Upstream's id for each of our calls that has no answer yet, and the same ids as a set. */
  readonly #open = new Map<string, string>();
  readonly #openUpstream = new Set<string>();
  readonly #runningBuiltins = new Set<string>();
  #run: Run | undefined;
  #deadline: NodeJS.Timeout | undefined;
  #owesOutput: boolean;
  #heard = false;
  #refusals = 0;
  #stepBytes = 0;

  constructor(backend: Backend, request: RunRequest, options: TurnOptions) {
    this.#options = options;
    this.meter = new Meter(options.promptTokens);
    this.ended = this.#ending.promise;
    // A model may have nothing to add to a tool's result, but it must say something to a message.
    this.#owesOutput = request.messages.at(-1)?.role !== "tool";
    this.#awaitUpstream();
    this.#drive(backend, request).catch((caught: unknown) => this.#fail(CaretgateError.from(caught)));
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
  answer(callId: string, result: ToolResult): void {
    const upstreamId = this.#open.get(callId);
    if (upstreamId === undefined || this.isOver) return;
    this.#open.delete(callId);
    this.#openUpstream.delete(upstreamId);
    this.#heard = false;
    this.#refusals = 0;
    this.#stepBytes = 0;
    this.meter.answer(result);
    this.#batch.endStep();
    this.#deadline?.refresh();
    if (this.#open.size === 0) {
      this.bills.stepBegan();
      this.#awaitUpstream();
    }
    this.#run?.answer(upstreamId, result);
  }

  cancel(): void {
    this.#end({ type: "cancelled" });
  }

  async #drive(backend: Backend, request: RunRequest): Promise<void> {
    const attempt = async (): Promise<RunEvent> => {
      if (this.isOver) return { type: "cancelled" };
      this.#run = backend.start(request);
      return (await this.#run.events.next()).value;
    };
    this.#handle(await withRetries(attempt, isSafeToRetry));
    for await (const event of this.#run?.events ?? []) this.#handle(event);
  }

  #handle(event: RunEvent): void {
    if (this.isOver) return;
    if (event.type === "completed" || event.type === "cancelled" || event.type === "failed") {
      this.#finish(event);
      return;
    }
    this.#heard = true;
    this.#batch.postpone();
    if (this.#open.size === 0) this.#deadline?.refresh();
    this.meter.observe(event);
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
      case "batch":
        this.#batch.expect(event.count);
        break;
      case "usage":
        this.bills.step(event.usage);
        this.#batch.endStep();
        break;
      case "total":
        this.bills.total(event.usage);
        break;
      case "refusal":
        this.#countRefusal(event.tool);
        break;
      case "context":
        if (event.window > 0) this.#options.window.report(event.window);
        break;
      case "progress":
        break;
    }
  }

  #say(delta: Delta): void {
    if (!delta.text) return;
    if (this.#open.size === 0) this.bills.stepBegan();
    this.#thinkTags.push(delta);
    this.#stepBytes += BYTES_PER_DELTA + 2 * delta.text.length;
    if (this.#stepBytes > MAX_STEP_BYTES) {
      this.#fail(new CaretgateError("breaker", "The model's reply grew past any plausible size, and was ended."));
    }
  }

  #hold(event: Extract<RunEvent, { type: "call" | "permission" }>): void {
    const { call } = event;
    if (this.#openUpstream.has(call.id)) return;
    if (this.#open.size === 0) {
      this.bills.stepBegan();
      this.#awaitAnswers();
    }
    const id = newCallId(this.#options.nodeId);
    this.#open.set(id, call.id);
    this.#openUpstream.add(call.id);
    this.#owesOutput = false;
    this.#thinkTags.flush();
    if (event.type === "permission") this.#events.push({ ...event, call: { ...call, id } });
    else this.#batch.add({ ...call, id });
    if (this.#options.unbatched) this.#batch.flush();
  }

  #follow(event: BuiltinEvent): void {
    if (event.type === "builtin-started") this.#runningBuiltins.add(event.call.id);
    else this.#runningBuiltins.delete(event.callId);
    if (this.#open.size === 0) this.#awaitUpstream();
    this.#owesOutput = false;
    this.#thinkTags.flush();
    this.#events.push(event);
  }

  #countRefusal(tool: string): void {
    if (++this.#refusals < MAX_REFUSALS) return;
    const message = `The model kept asking for built-in tools (last "${tool}"), which are switched off, and was stopped.`;
    this.#fail(new CaretgateError("breaker", message));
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
    clearTimeout(this.#deadline);
    this.#deadline = setTimeout(() => this.#fail(new CaretgateError("timeout", `${what} for ${ms / 1000} s.`)), ms);
  }

  #finish(ending: Ending): void {
    if (ending.type === "completed") this.#thinkTags.flush();
    if (ending.type === "failed") {
      this.#fail(this.#explain(ending.error));
    } else if (ending.type === "cancelled") {
      this.#end(ending);
    } else if (this.#owesOutput) {
      this.#fail(new CaretgateError("upstream", "The model ended its turn without any output."));
    } else {
      this.#batch.flush();
      this.#end(ending);
    }
  }

  /** Only the turn knows how full the context is, which settles what some failures mean. */
  #explain(error: CaretgateError): CaretgateError {
    const { size } = this.#options.window;
    const isOverflow =
      error.code === "overflow"
        ? !hasOverflowWording(error)
        : error.code === "exhausted" && this.meter.context >= NEARLY_FULL * size;
    return isOverflow ? overflowError(this.meter.context, size) : error;
  }

  #fail(error: CaretgateError): void {
    this.#end({ type: "failed", error, heard: this.#heard });
  }

  #end(ending: TurnEnding): void {
    if (this.isOver) return;
    clearTimeout(this.#deadline);
    this.#batch.discard();
    this.bills.close();
    this.#events.close(ending);
    this.#ending.resolve(ending);
    this.#run?.cancel();
  }
}

function isSafeToRetry(first: RunEvent): boolean {
  return first.type === "failed" && !first.accepted && first.error.code === "unavailable";
}
