import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { RunEvent } from "../../core/backend.ts";
import { type JsonObject, type Message, type ToolCall, type ToolResult, textPart } from "../../core/transcript.ts";

export interface CallTiming {
  /** How long one MCP request may wait for a result. */
  readonly holdMs: number;
  /** How long without a new call before the step's batch of calls counts as complete. */
  readonly quietMs: number;
}

/** One `tools/call` of the agent's. */
interface Request {
  readonly name: string;
  readonly input: JsonObject;
  readonly signal: AbortSignal;
  readonly since: number;
  readonly reply: (result: ToolResult) => void;
}

/** A call that the client has been asked for, and whose result the model does not have yet. */
interface OpenCall {
  readonly call: ToolCall;
  waiting?: Request | undefined;
  timer?: NodeJS.Timeout;
  result?: ToolResult;
  deferrals: number;
}

/** How often the model is asked to repeat a call that is still running. Each repeat costs a model step. */
const MAX_REPEATS = 8;
const CALL_AGAIN =
  "This call is still running. To wait for its result, call the same tool again with exactly the same arguments. " +
  "That does not run it twice. Say nothing in between.";
const END_TURN =
  "This call is still running. End your turn now, without comment. Its result comes in the next message.";

/**
 * The calls of one run. Cursor drops an MCP request after about 60 s, so a request is answered before then with a note
 * that asks for a repeat. A repeat, whether the model's or the agent's own, joins the call that is already open.
 */
export class Calls {
  readonly #timing: CallTiming;
  readonly #emit: (event: RunEvent) => void;
  readonly #open = new Map<string, OpenCall>();
  #arrived: Request[] = [];
  #quiet: NodeJS.Timeout | undefined;
  #onAnswer: (() => void) | undefined;

  constructor(timing: CallTiming, emit: (event: RunEvent) => void) {
    this.#timing = timing;
    this.#emit = emit;
  }

  /** The model has been told to wait for a result, so what it says now is not its reply. */
  get isDeferring(): boolean {
    return [...this.#open.values()].some(({ deferrals }) => deferrals > 0);
  }

  /**
   * Takes one MCP call. It is handled after `quietMs` without another, which lets text and cancellations, sent by other
   * channels, arrive first.
   */
  request(name: string, input: JsonObject, signal: AbortSignal): Promise<ToolResult> {
    return new Promise((reply) => {
      this.#arrived.push({ name, input, signal, since: performance.now(), reply });
      clearTimeout(this.#quiet);
      this.#quiet = setTimeout(() => this.#endStep(), this.#timing.quietMs);
    });
  }

  answer(callId: string, result: ToolResult): void {
    const open = this.#open.get(callId);
    if (!open || open.result) return;
    open.result = result;
    // A request that has just arrived may be this call's repeat, and so the only one that the agent still waits on.
    if (this.#arrived.length === 0) this.#deliver(open);
    this.#onAnswer?.();
  }

  /** For a turn that has ended: waits for the results that the model never collected, and gives them as history. */
  async uncollected(): Promise<readonly Message[]> {
    this.pause();
    const left = [...this.#open.values()];
    while (left.some(({ result }) => !result)) {
      await new Promise<void>((resolve) => {
        this.#onAnswer = resolve;
      });
    }
    this.#open.clear();
    return left.flatMap(({ call, result }): Message[] => [
      { role: "assistant", text: "", calls: [call] },
      { role: "tool", callId: call.id, ...(result as ToolResult) },
    ]);
  }

  /** Forgets the agent's requests without answering them, since any answer would cue another model step. */
  pause(): void {
    clearTimeout(this.#quiet);
    this.#arrived = [];
    for (const open of this.#open.values()) {
      clearTimeout(open.timer);
      open.waiting = undefined;
    }
  }

  #endStep(): void {
    let count = 0;
    for (const request of this.#arrived.splice(0)) {
      if (request.signal.aborted) continue;
      const repeated = this.#repeatedBy(request);
      const open = repeated ?? { call: { id: randomUUID(), name: request.name, input: request.input }, deferrals: 0 };
      this.#hold(open, request);
      if (repeated) continue;
      this.#open.set(open.call.id, open);
      this.#emit({ type: "call", call: open.call });
      count++;
    }
    for (const open of this.#open.values()) this.#deliver(open);
    if (count > 0) this.#emit({ type: "batch", count });
  }

  /**
   * The open call that a request repeats, if any. While that call's own request is recent and still waiting, an equal
   * request is a second call and not a repeat.
   */
  #repeatedBy({ name, input, since }: Request): OpenCall | undefined {
    const equal = [...this.#open.values()].filter(
      ({ call }) => call.name === name && isDeepStrictEqual(call.input, input),
    );
    return (
      equal.find(({ waiting }) => !waiting || waiting.signal.aborted) ??
      equal.find(({ waiting }) => waiting && since - waiting.since > this.#timing.holdMs / 2)
    );
  }

  #hold(open: OpenCall, request: Request): void {
    clearTimeout(open.timer);
    open.waiting?.reply(note(CALL_AGAIN));
    open.waiting = request;
    open.timer = setTimeout(() => this.#defer(open), this.#timing.holdMs);
  }

  #defer(open: OpenCall): void {
    open.waiting?.reply(note(++open.deferrals > MAX_REPEATS ? END_TURN : CALL_AGAIN));
    open.waiting = undefined;
  }

  #deliver({ call, waiting, timer, result }: OpenCall): void {
    if (!result || !waiting || waiting.signal.aborted) return;
    clearTimeout(timer);
    this.#open.delete(call.id);
    waiting.reply(result);
  }
}

function note(text: string): ToolResult {
  return { content: [textPart(text)], isError: false };
}
