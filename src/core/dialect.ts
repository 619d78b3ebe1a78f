import type { Delta, ThinkingRequest } from "./backend.ts";
import type { CaretgateError } from "./error.ts";
import type { JsonObject, Tool, ToolCall, Transcript } from "./transcript.ts";
import type { Usage } from "./usage.ts";

/** A stateless request for the next assistant message, as the client gave it. */
export interface Prompt extends Transcript, ThinkingRequest {
  /** A name, perhaps followed by parameters: `name[key=value,…]`. */
  readonly model: string;
  readonly tools: readonly Tool[];
  readonly toolChoice: "auto" | "none" | "required" | { readonly name: string };
  readonly parallelCalls: boolean;
  /** The answer must be JSON that this schema accepts. */
  readonly answerSchema?: JsonObject | undefined;
  readonly stop: readonly string[];
  /** Limits the answer's text. Reasoning and calls are never cut. */
  readonly maxTokens?: number | undefined;
}

export type Finish =
  { readonly reason: "done" | "calls" | "length" } | { readonly reason: "stop"; readonly sequence: string };

/** The deltas of one response folded together, with what follows them. Calls always come last, and whole. */
export interface Reply {
  readonly reasoning: string;
  readonly text: string;
  readonly calls: readonly ToolCall[];
  readonly finish: Finish;
  /** `input` is the size of the context now, never a sum over the run: clients compact on it. */
  readonly usage: Usage;
}

/** By lower-case name. */
export type RequestHeaders = Readonly<Record<string, string | readonly string[] | undefined>>;

/** One client-facing API. */
export interface Dialect {
  /** Fails with a `CaretgateError` that names the field at fault. */
  decode(body: unknown, archive: Archive, headers: RequestHeaders): Decoded | Promise<Decoded>;
  error(error: CaretgateError): { readonly status: number; readonly body: object };
}

export interface Decoded {
  readonly prompt: Prompt;
  readonly stream: boolean;
  /** Settings that were accepted but have no effect. */
  readonly ignored: readonly string[];
  readonly encoder: Encoder;
}

/** One owner's records, for an API in which a request can name an earlier response instead of repeating it. */
export interface Archive {
  /** If false, storage is switched off and `put` does nothing. */
  readonly accepts: boolean;
  get(id: string): Promise<JsonObject | undefined>;
  /** The record and all that it follows from, oldest first, or nothing if any of them is gone. */
  chain(id: string): Promise<readonly JsonObject[] | undefined>;
  put(id: string, previousId: string | undefined, record: JsonObject): Promise<void>;
  /** Says whether there was such a record. */
  delete(id: string): Promise<boolean>;
}

/**
 * Writes one response. A stream is `open`, any number of `delta` and `keepAlive`, then `finish` or `fail`,
 * each returning server-sent events. Any other response is one call of `whole`. `finish` and `whole` may wait, to
 * archive the response before the client hears of it. If `finish` rejects, `fail` follows.
 */
export interface Encoder {
  open(): string;
  delta(delta: Delta): string;
  keepAlive(): string;
  finish(reply: Reply): string | Promise<string>;
  fail(error: CaretgateError): string;
  whole(reply: Reply): object | Promise<object>;
}
