import type { Delta, Model, Search, ThinkingRequest } from "./backend.ts";
import type { CaretgateError } from "./error.ts";
import type { Operation } from "./operation.ts";
import type { ClientPart, JsonObject, Tool, ToolCall, Transcript } from "./transcript.ts";
import type { Usage } from "./usage.ts";

/** A stateless request for the next assistant message, as the client gave it. */
export interface Prompt extends Transcript<ClientPart>, ThinkingRequest {
  /** A name, perhaps followed by parameters: `name[key=value,…]`. */
  readonly model: string;
  readonly tools: readonly Tool[];
  readonly toolChoice: "auto" | "none" | "required" | { readonly name: string };
  readonly parallelCalls: boolean;
  /** Set if the request declares its vendor's search tool. A search is `required` if it is forced, or is the only tool. */
  readonly webSearch?: "allowed" | "required" | undefined;
  /** The answer must be JSON that this schema accepts. */
  readonly answerSchema?: JsonObject | undefined;
  readonly stop: readonly string[];
  /** Limits the answer's text. Reasoning and calls are never cut. With 0, the model is not asked at all. */
  readonly maxTokens?: number | undefined;
  /** Asks for a summary that can stand in for the history, instead of the next message. It comes whole, with no deltas. */
  readonly summarise?: boolean | undefined;
}

export type Finish =
  { readonly reason: "done" | "calls" | "length" } | { readonly reason: "stop"; readonly sequence: string };

/** What a response shows while it is being made. */
export type Output = Delta | Search;

/** A search, and how much of the reply's text came before it. */
export interface PlacedSearch extends Search {
  readonly at: number;
}

/** The deltas of one response folded together, with what follows them. Calls always come last, and whole. */
export interface Reply {
  readonly reasoning: string;
  readonly text: string;
  readonly searches: readonly PlacedSearch[];
  readonly calls: readonly ToolCall[];
  readonly finish: Finish;
  /** `input` is the size of the context now, never a sum over the run: clients compact on it. */
  readonly usage: Usage;
}

/** By lower-case name. */
export type RequestHeaders = Readonly<Record<string, string | readonly string[] | undefined>>;

/** One client-facing API. Names of headers are in lower case. */
export interface Dialect {
  readonly routes: readonly Route[];
  /** Its own answers to `GET /v1/models` and `/v1/models/*`, if its clients cannot read the common ones. */
  readonly sharedModelRoutes?: Readonly<Record<"list" | "get", PlainRoute["answer"]>>;
  readonly sockets?: readonly SocketRoute[];
  /** A request whose path begins so gets this dialect's errors, even if it matches no route. */
  readonly basePath: string;
  /** The same for a path and query that match this. */
  readonly otherUrls?: RegExp;
  /** A header that only its clients send. It tells them apart on any other path. */
  readonly signatureHeader?: string;
  /** Where its clients put their key, if not in a bearer token. */
  readonly keyHeader?: string;
  readonly keyParameter?: string;
  /** The headers that its routes read. A request that is passed to another node keeps them. */
  readonly headers?: readonly string[];
  error(error: CaretgateError, requestId: string): { readonly status: number; readonly body: object };
}

/** The first also stands for any request that none of them recognises. */
export type Dialects = readonly [Dialect, ...Dialect[]];

/** In a path, `:name` is a parameter, a last `*` is one that takes the rest, and `::` is a colon. */
export type Route = GeneratingRoute | PlainRoute;

/** A route that has a model answer. */
export interface GeneratingRoute {
  readonly method: "POST";
  readonly path: string;
  readonly operation: Operation;
  /** Fails with a `CaretgateError` that names the field at fault. */
  decode(request: ApiRequest): Decoded | Promise<Decoded>;
}

/** A route that the dialect answers itself, with a JSON body. */
export interface PlainRoute {
  readonly method: "GET" | "POST" | "DELETE";
  readonly path: string;
  readonly operation: Operation;
  answer(request: ApiRequest): object | Promise<object>;
}

/** A path that takes WebSockets. */
export interface SocketRoute {
  readonly path: string;
  readonly operation: Operation;
  connect(): SocketProtocol;
}

/** One connection's side of a dialect. What it and its encoders return are messages to send, one to a line. */
export interface SocketProtocol {
  /** After this long the connection is closed, between two responses. */
  readonly lifetimeMs: number;
  /** Reads a message, which is the request's body. It gives what to answer or, as a string, the answer itself. */
  receive(request: ApiRequest): Promise<SocketRequest | string>;
  /** For a failure before a response has begun. */
  error(error: SocketError): string;
  /** The last words on a connection whose lifetime is over. */
  expired(): string;
  close(): void;
}

export interface SocketRequest {
  /** Without one, no model is asked, and the reply is empty. */
  readonly prompt: Prompt | undefined;
  readonly encoder: Encoder;
}

/** An error, with the status and headers that it would have over HTTP. */
export interface SocketError {
  readonly error: CaretgateError;
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;
}

/** An authenticated request, with what its sender may look up. */
export interface ApiRequest {
  readonly id: string;
  readonly body: unknown;
  readonly params: Readonly<Record<string, string>>;
  readonly query: Readonly<Record<string, string | readonly string[] | undefined>>;
  readonly headers: RequestHeaders;
  readonly archive: Archive;
  readonly models: Models;
  /** A local estimate, in which a file counts as its text. Cursor has no way to count without running. */
  estimateTokens(prompt: Prompt): Promise<number>;
}

export interface Models {
  /** An alias gets an entry of its own, since clients offer only the names that are listed. */
  list(): Promise<readonly NamedModel[]>;
  /** Rejects if the name means no model that the sender may use. */
  describe(name: string): Promise<NamedModel>;
}

/** A model under one of its names, with the window of the variant which that name gets. */
export interface NamedModel extends Model {
  readonly name: string;
  readonly contextWindow: number;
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
  /** The record without its `input`, a list that only `chain` gives back, and whose start records may share. */
  get(id: string): Promise<object | undefined>;
  /** The record and all that it follows from, oldest first, or nothing if any of them is gone. They must not be changed. */
  chain(id: string): Promise<readonly object[] | undefined>;
  /** `repeated` has more fields, which are stored once for a whole chain. `get` gives them back, and `chain` may not. */
  put(id: string, previousId: string | undefined, record: object, repeated?: object): Promise<void>;
  /** Says whether there was such a record. */
  delete(id: string): Promise<boolean>;
}

/**
 * Writes one response. A stream is `open`, any number of `delta` and `keepAlive`, then `finish` or `fail`,
 * each returning server-sent events. Any other response is one call of `whole`. `finish` and `whole` may wait, to
 * archive the response before the client hears of it. If `finish` rejects, `fail` follows.
 */
export interface Encoder {
  /** The media type of a stream that is not made of server-sent events. */
  readonly contentType?: string | undefined;
  open(): string;
  delta(output: Output): string;
  keepAlive(): string;
  finish(reply: Reply): string | Promise<string>;
  fail(error: CaretgateError): string;
  whole(reply: Reply): object | Promise<object>;
}
