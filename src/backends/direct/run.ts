import { randomUUID } from "node:crypto";
import { Channel } from "../../core/async/channel.ts";
import type { Ending, Run, RunEvent, RunRequest } from "../../core/backend.ts";
import type { CaretgateError } from "../../core/error.ts";
import { type ToolResult, textPart } from "../../core/transcript.ts";
import { losesConversation } from "../cursor/errors.ts";
import { historyAsPrompt } from "../cursor/history.ts";
import { explainRejection, oversized } from "../cursor/limits.ts";
import type { Account } from "./account.ts";
import type { Catalog } from "./catalog.ts";
import type { Incoming } from "./decode.ts";
import type { Endpoint } from "./endpoint.ts";
import { Execs } from "./execs.ts";
import { connectionFault, Fault, isStaleToken } from "./failure.ts";
import { encode, type Link, type Outgoing, type Transport } from "./link.ts";
import { refuseQuery } from "./refusals.ts";
import { RequestContext } from "./request-context.ts";
import { approveSearch } from "./search.ts";
import { fitting } from "./seed.ts";
import { toEvent } from "./updates.ts";
import { UpstreamState } from "./upstream-state.ts";

/** How long the stream may stay open after the turn has ended, in case a checkpoint trails it. */
const TRAILING_MS = 3000;
const HEARTBEAT = encode({ case: "heartbeat", value: {} });

/** What all runs share. */
export interface Route {
  readonly account: Account;
  readonly catalog: Catalog;
  readonly endpoint: Endpoint;
  /** The runs that have not ended. */
  readonly runs: Set<DirectRun>;
}

/** What a run needs only until the model has answered. It is let go then, as it holds the whole history. */
interface Start {
  readonly request: RunRequest;
  readonly message: Uint8Array;
  readonly text: string;
  readonly earlierTokens: number;
  readonly isSeeded: boolean;
}

export class DirectRun implements Run {
  readonly events = new Channel<RunEvent>();
  readonly #route: Route;
  readonly #requestContext: RequestContext;
  #state: UpstreamState;
  readonly #execs: Execs;
  #start: Start | undefined;
  #link: Link | undefined;
  /** The run request has been handed to a link. */
  #sent = false;
  /** Upstream has sent a message of any kind. */
  #heard = false;
  /** Set once the turn has ended. */
  #trailing: NodeJS.Timeout | undefined;

  constructor(route: Route, request: RunRequest) {
    this.#route = route;
    this.#requestContext = new RequestContext(request);
    this.#state = new UpstreamState(request.resume);
    this.#execs = new Execs(this.#requestContext, (message) => this.#link?.send(message));
    route.runs.add(this);
    try {
      this.#start = this.#prepare(request);
      void this.#run();
    } catch (caught) {
      this.#fail(caught);
    }
  }

  answer(callId: string, result: ToolResult): void {
    if (!this.events.closed && this.#execs.answer(callId, result)) this.#state.advance();
  }

  cancel(): void {
    this.#end({ type: "cancelled" });
  }

  heartbeat(): void {
    this.#link?.send(HEARTBEAT);
    this.#execs.heartbeat();
  }

  #prepare(request: RunRequest): Start {
    fitting(request.system);
    const opening = this.#state.open(request, this.#requestContext.nameOf);
    const message = encode(
      this.#requestContext.runRequest(opening, this.#route.catalog.request(request.choice), request.conversationId),
    );
    const { prompt, earlierTokens, isSeeded = false } = opening;
    return { request, message, text: prompt.text, earlierTokens, isSeeded };
  }

  async #run(): Promise<void> {
    const { account, endpoint } = this.#route;
    try {
      const transport = await endpoint.transport();
      const attempt = (): Promise<void> => account.withToken((token) => this.#attempt(transport, token));
      await attempt().catch((caught: unknown) => (this.#prepareAsText(caught) ? attempt() : Promise.reject(caught)));
      if (this.#trailing) this.#complete();
      else this.#fail(connectionFault("the stream ended before the turn did", false));
    } catch (caught) {
      this.#fail(caught);
    }
  }

  /** If Cursor has refused the messages that we seeded, puts the history in one message instead. Says whether it did. */
  #prepareAsText(caught: unknown): boolean {
    if (!this.#start?.isSeeded || this.#trailing || !(caught instanceof Fault)) return false;
    const error = this.#explain(caught);
    if (error.code !== "upstream" || !losesConversation(error, caught.failure, this.#state.lacksBlobs)) return false;
    const { request } = this.#start;
    const { text, images } = historyAsPrompt(request.messages, this.#requestContext.nameOf);
    if (oversized(text)) return false;
    this.#state = new UpstreamState(undefined);
    this.#start = this.#prepare({ ...request, messages: [{ role: "user", content: [textPart(text), ...images] }] });
    return true;
  }

  /** Settles when the stream is over. */
  async #attempt(transport: Transport, token: string): Promise<void> {
    if (this.events.closed) return;
    const headers = {
      ...this.#route.account.identity,
      authorization: `Bearer ${token}`,
      "x-request-id": randomUUID(),
      "x-cursor-agent-allowed-tools": this.#requestContext.allowedTools,
    };
    const over = Promise.withResolvers<unknown>();
    const link = await transport.open(headers, { message: (message) => this.#receive(message), end: over.resolve });
    if (this.events.closed || !this.#start) return link.close();
    this.#link = link;
    this.#sent = true;
    link.send(this.#start.message);
    const error = await over.promise;
    this.#link?.close();
    this.#link = undefined;
    if (!error) return;
    if (!(error instanceof Fault && this.#heard)) throw error;
    // Cursor may find a token stale only once the stream is open. Until the model answers, another try repeats nothing.
    throw new Fault(error.failure, isStaleToken(error) && this.#start !== undefined && !this.#trailing);
  }

  #receive(message: Incoming): void {
    if (this.events.closed) return;
    this.#heard = true;
    const event = this.#handle(message);
    if (!event) return;
    if (event.type === "text" || event.type === "call") this.#state.advance();
    if (event.type === "text" || event.type === "call" || event.type === "reasoning" || event.type === "search")
      this.#start = undefined;
    this.events.push(event);
  }

  #handle({ case: kind, value }: Incoming): RunEvent | undefined {
    switch (kind) {
      case "update":
        if (value.update.case === "turnEnded") this.#trailing ??= setTimeout(() => this.#complete(), TRAILING_MS);
        return toEvent(value);
      case "exec":
        return this.#execs.serve(value);
      case "execControl":
        if (value.abort) this.#execs.abort(value.abort.id);
        return undefined;
      case "kv": {
        // A slow reply must not reach the stream of a second attempt.
        const link = this.#link;
        this.#state.serve(value).then(
          (reply) => link === this.#link && this.#send(reply),
          (caught: unknown) => this.#fail(caught),
        );
        return undefined;
      }
      case "checkpoint":
        return this.#state.save(value);
      case "query":
        if (value.query.case === "webSearch" && this.#requestContext.webSearch) {
          this.#send(approveSearch(value.id));
          return { type: "progress", isCall: true };
        }
        this.#send(refuseQuery(value, this.#requestContext.refusal));
        return { type: "refusal", tool: value.query.case ?? "unknown" };
      case undefined:
        return undefined;
    }
  }

  #send(message: Outgoing): void {
    this.#link?.send(encode(message));
  }

  #complete(): void {
    this.#end({ type: "completed", checkpoint: this.#state.checkpoint() });
  }

  /** However the stream stops after the end of the turn, the answer is whole. */
  #fail(caught: unknown): void {
    if (this.events.closed) return;
    if (this.#trailing) {
      this.#complete();
      return;
    }
    const accepted = this.#heard || (this.#sent && !(caught instanceof Fault && caught.unsent));
    this.#end({ type: "failed", error: this.#explain(caught), accepted });
  }

  #explain(caught: unknown): CaretgateError {
    const error = this.#route.account.explain(caught);
    if (!this.#start || !this.#sent || !(caught instanceof Fault)) return error;
    return explainRejection({ ...this.#start, error, failure: caught.failure, lacksBlobs: this.#state.lacksBlobs });
  }

  #end(ending: Ending): void {
    if (this.events.closed) return;
    this.events.close(ending);
    clearTimeout(this.#trailing);
    this.#link?.close();
    this.#link = undefined;
    this.#start = undefined;
    this.#route.runs.delete(this);
  }
}
