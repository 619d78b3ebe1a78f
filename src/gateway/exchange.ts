import type { Backend } from "../core/backend.ts";
import type { Reply } from "../core/dialect.ts";
import { type ErrorCode, overflowError } from "../core/error.ts";
import type { Message, Tool } from "../core/transcript.ts";
import { type Timing, Turn } from "../core/turn.ts";
import { estimateMessages, estimatePrompt } from "../core/usage.ts";
import type { Catalog } from "./catalog.ts";
import { deliver } from "./deliver.ts";
import { ImageFetcher } from "./images.ts";
import { type OpenRun, type OpenRuns, shuttingDown } from "./open-runs.ts";
import { type DeltaListener, type Reading, readReply } from "./read-reply.ts";
import { digestTools, type Request } from "./request.ts";

export interface Services {
  readonly backend: Backend;
  readonly catalog: Catalog;
  readonly runs: OpenRuns;
  readonly timing: Timing;
  readonly allowPrivateImages: boolean;
}

/** The other end of one request. */
export interface Client {
  /** Aborts when the client leaves. */
  readonly signal: AbortSignal;
  /** Given by a client that wants the reply as it is made. */
  readonly onDelta?: DeltaListener | undefined;
}

/** How a run that died while it was parked fails, once it is given its results. */
const DIED: readonly ErrorCode[] = ["unavailable", "upstream", "conversation_lost"];

/** One request, from finding where it continues to parking or ending its run. */
export class Exchange {
  readonly #services: Services;
  readonly #request: Request;
  readonly #client: Client;
  readonly #images: ImageFetcher;
  /** The run that this request holds, and must park or release. */
  #run: OpenRun | undefined;

  constructor(services: Services, request: Request, client: Client) {
    this.#services = services;
    this.#request = request;
    this.#client = client;
    this.#images = new ImageFetcher(services.allowPrivateImages, client.signal);
  }

  async respond(): Promise<Reply> {
    const release = (): void => this.#release();
    this.#client.signal.addEventListener("abort", release);
    try {
      const { reply } = this.#replied((await this.#goOnLive()) ?? (await this.#rebuild()));
      const checked = this.#request.demands.any ? await this.#enforceDemands(reply) : reply;
      if (checked.calls.length > 0) this.#park(checked);
      return checked;
    } finally {
      this.#client.signal.removeEventListener("abort", release);
      release();
    }
  }

  async #goOnLive(): Promise<Reading | undefined> {
    const { messages, news, demands } = this.#request;
    // Fetched before the claim, so that a bad link does not cost the run.
    const results = await this.#images.inline(messages.slice(news));
    this.#client.signal.throwIfAborted();
    const run = this.#services.runs.claim(this.#request);
    if (typeof run !== "object") return undefined;

    this.#run = run;
    this.#checkFit(estimateMessages(results));
    // A note for the next step would go stale while calls of this one are still being handed over.
    deliver(run.turn, run.unshown.length > 0 ? results : [...results, ...demands.notes]);
    const reading = await this.#read(run);
    const died = reading.type === "failed" && !reading.heard && !reading.spoke && DIED.includes(reading.error.code);
    return died ? undefined : reading;
  }

  #rebuild(): Promise<Reading> {
    const { messages, demands } = this.#request;
    return this.#start([...messages, ...demands.notes], demands.tools);
  }

  /** Checks a reply that was held back, asks once more if it falls short, and only then lets the client have it. */
  async #enforceDemands(first: Reply): Promise<Reply> {
    const { messages, demands } = this.#request;
    let reply = demands.tidy(first);
    const problem = demands.problemWith(reply);
    if (problem) {
      const history = [...messages, ...demands.repair(reply, problem)];
      reply = demands.tidy(this.#replied(await this.#start(history, demands.requiredTools ?? demands.tools)).reply);
      const stillWrong = demands.problemWith(reply);
      if (stillWrong) throw demands.failure(stillWrong);
    }
    for (const type of ["reasoning", "text"] as const) {
      if (reply[type]) await this.#client.onDelta?.({ type, text: reply[type] });
    }
    return reply;
  }

  async #start(history: readonly Message[], tools: readonly Tool[]): Promise<Reading> {
    const { backend, catalog, runs, timing } = this.#services;
    const { system, choice, setup } = this.#request;
    this.#release();

    const promptTokens = estimatePrompt({ system, messages: history }, tools);
    this.#checkFit(promptTokens);

    const messages = await this.#images.inline(history);
    this.#client.signal.throwIfAborted();
    const options = { timing, promptTokens, window: catalog.windowOf(choice) };
    this.#run = runs.open(
      tools === this.#request.demands.tools ? setup : { ...setup, tools: digestTools(tools) },
      () => new Turn(backend, { system, messages, tools, choice }, options),
    );
    return this.#read(this.#run);
  }

  /** Upstream would silently drop what does not fit. */
  #checkFit(tokens: number): void {
    const { size, isKnown } = this.#services.catalog.windowOf(this.#request.choice);
    if (isKnown && tokens > size) throw overflowError(tokens, size);
  }

  #read(run: OpenRun): Promise<Reading> {
    return readReply(run, this.#request, this.#request.demands.any ? undefined : this.#client.onDelta);
  }

  #replied(reading: Reading): Extract<Reading, { type: "replied" }> {
    this.#client.signal.throwIfAborted();
    if (reading.type === "failed") throw reading.error;
    if (reading.type === "cancelled") throw shuttingDown();
    return reading;
  }

  #park(reply: Reply): void {
    if (this.#run) this.#services.runs.park(this.#run, this.#request.digest.after(reply), reply.calls);
    this.#run = undefined;
  }

  #release(): void {
    if (this.#run) this.#services.runs.release(this.#run);
    this.#run = undefined;
  }
}
