import { randomUUID } from "node:crypto";
import type { Account } from "../accounts/account.ts";
import type { Checkpoint } from "../core/backend.ts";
import type { Reply } from "../core/dialect.ts";
import { CaretgateError, type ErrorCode, overflowError } from "../core/error.ts";
import type { Message, Tool } from "../core/transcript.ts";
import { type Timing, TurnDriver } from "../core/turn/driver.ts";
import { estimateMessages, estimatePrompt } from "../core/usage.ts";
import { enforce } from "../policy/enforce.ts";
import type { Policy } from "../policy/policy.ts";
import { checkBreakers } from "../runs/breakers.ts";
import type { Continuation, RebuildReason } from "../runs/continuation.ts";
import type { UsageRecorder, UsageSinks } from "../runs/usage-recorder.ts";
import type { Checkpoints } from "../store/checkpoints.ts";
import { deliver } from "./history/deliver.ts";
import { type Base, findStart } from "./history/find-start.ts";
import type { OpenRun, OpenRuns } from "./history/parked-runs.ts";
import { parkingOf } from "./history/parking.ts";
import { ImageFetcher } from "./images.ts";
import { filterCallsByPolicy } from "./reply/call-filter.ts";
import { type DeltaListener, type Reading, readReply } from "./reply/read-reply.ts";
import { digestTools, type Request } from "./request.ts";

export interface Services extends Account {
  readonly runs: OpenRuns;
  /** Absent if no conversation content is to be stored. */
  readonly checkpoints: Checkpoints | undefined;
  readonly sinks: UsageSinks;
  readonly policy?: Policy | undefined;
  /** Given when there are several nodes. */
  readonly nodeId?: string | undefined;
  readonly timing: Timing;
  readonly allowPrivateImages: boolean;
}

/** The other end of one request. */
export interface Client {
  /** Aborts when the client leaves. */
  readonly signal: AbortSignal;
  /** Comes before any delta, and again if the first way turns out to be closed. */
  readonly onContinuation: (continuation: Continuation) => void;
  /** Given by a client that wants the reply as it is made. */
  readonly onDelta?: DeltaListener | undefined;
}

type Replied = Extract<Reading, { type: "replied" }>;

interface Attempt {
  /** What we add to the end of the history. */
  readonly notes: readonly Message[];
  readonly tools: readonly Tool[];
  readonly canCheckpoint: boolean;
}

/** How a run that died while it was parked fails, once it is given its results. */
const DIED: readonly ErrorCode[] = ["unavailable", "upstream", "conversation_lost"];

/** One request: it goes on live, else from a checkpoint, else from its own history, and then parks or ends its run. */
export class Exchange {
  readonly #services: Services;
  readonly #request: Request;
  readonly #client: Client;
  readonly #recorder: UsageRecorder;
  readonly #images: ImageFetcher;
  /** The run that this request holds, and must park or release. */
  #run: OpenRun | undefined;

  constructor(services: Services, request: Request, client: Client, recorder: UsageRecorder) {
    this.#services = services;
    this.#request = request;
    this.#client = client;
    this.#recorder = recorder;
    this.#images = new ImageFetcher(services.allowPrivateImages, client.signal);
  }

  async respond(): Promise<Reply> {
    const release = (): void => this.#release();
    this.#client.signal.addEventListener("abort", release);
    try {
      const live = await this.#goOnLive();
      const { notes, tools } = this.#request.constraints;
      const first = this.#replied(
        typeof live === "object" ? live : await this.#startAnew(live, { notes, tools, canCheckpoint: true }),
      );
      const { reply, checkpoint } = this.#request.constraints.any ? await this.#enforceConstraints(first) : first;
      if (this.#isHeld) await this.#releaseHeld(reply);
      if (reply.calls.length > 0) this.#park(reply);
      else if (checkpoint) this.#save(reply, checkpoint);
      return reply;
    } finally {
      this.#client.signal.removeEventListener("abort", release);
      release();
    }
  }

  /** Whether the reply must be checked before the client sees any of it. */
  get #isHeld(): boolean {
    return this.#request.constraints.any || (this.#services.policy?.holdsResponses ?? false);
  }

  async #releaseHeld(reply: Reply): Promise<void> {
    const { policy } = this.#services;
    if (policy) await enforce(policy.onResponse(reply.text, { caller: this.#request.setup.owner }), "The response");
    for (const type of ["reasoning", "text"] as const) {
      if (reply[type]) await this.#client.onDelta?.({ type, text: reply[type] });
    }
  }

  /** If the request cannot go on with a parked run, gives the reason, or nothing if it named none. */
  async #goOnLive(): Promise<Reading | RebuildReason | undefined> {
    const { runs, breakers, sinks } = this.#services;
    const { messages, firstNewIndex, constraints } = this.#request;
    // Fetched before the claim, so that a bad link does not cost the run.
    await this.#images.inline(messages.slice(firstNewIndex));
    this.#client.signal.throwIfAborted();
    const parked = runs.claim(this.#request);
    if (typeof parked === "object") this.#run = parked.run;
    // Checked after the claim, so that a runaway's run is released.
    await checkBreakers(breakers, sinks.ledger, this.#request.setup.owner, messages);
    if (typeof parked !== "object") return parked;

    const { run } = parked;
    const results = await this.#images.inline(messages.slice(parked.length).filter(({ role }) => role !== "assistant"));
    this.#announce({ way: "live" });
    this.#checkFit(estimateMessages(results));
    deliver(run, results, constraints.notes);
    this.#recorder.draft(run.conversation, run.turn.meter.context);
    const reading = await this.#read(run);
    const died = reading.type === "failed" && !reading.heard && !reading.spoke && DIED.includes(reading.error.code);
    return died ? "run_gone" : reading;
  }

  async #startAnew(notLive: RebuildReason | undefined, attempt: Attempt): Promise<Reading> {
    const { checkpoints, sinks } = this.#services;
    const { base, continuation } = await findStart(this.#request, checkpoints, notLive).catch((error: unknown) => {
      sinks.onTrouble(error);
      return findStart(this.#request, undefined, notLive ?? "checkpoint_lost");
    });
    this.#announce(continuation);
    const reading = await this.#start(base, attempt);
    const isLost = reading.type === "failed" && reading.error.code === "conversation_lost" && !reading.spoke;
    if (!base || !isLost) return reading;

    await checkpoints?.drop(base).catch(sinks.onTrouble);
    this.#announce({ way: "rebuilt", reason: "checkpoint_lost" });
    return this.#start(undefined, attempt);
  }

  /** Asks once more if the reply falls short. */
  async #enforceConstraints(first: Replied): Promise<Replied> {
    const { constraints } = this.#request;
    let reply = constraints.tidy(first.reply);
    const problem = constraints.problemWith(reply);
    if (problem) {
      const tools = constraints.requiredTools ?? constraints.tools;
      const second = await this.#startAnew("repair", {
        notes: constraints.repair(reply, problem),
        tools,
        canCheckpoint: false,
      });
      reply = constraints.tidy(this.#replied(second).reply);
      const stillWrong = constraints.problemWith(reply);
      if (stillWrong) throw constraints.failure(stillWrong);
    }
    return { ...first, reply };
  }

  /** Starts a run on whatever of the history `base` does not cover. */
  async #start(base: Base | undefined, { notes, tools, canCheckpoint }: Attempt): Promise<Reading> {
    const { backend, catalog, runs, timing, nodeId } = this.#services;
    const { system, choice, setup, constraints } = this.#request;
    this.#release();

    const history = [...this.#request.messages.slice(base?.length), ...notes];
    const sentTokens = estimatePrompt({ system, messages: history }, tools);
    this.#checkFit(sentTokens);
    const messages = await this.#images.inline(history);
    this.#client.signal.throwIfAborted();

    const options = {
      timing,
      nodeId,
      promptTokens: base ? base.tokens + estimateMessages(history) : sentTokens,
      window: catalog.windowOf(choice),
    };
    const about = {
      setup: tools === constraints.tools ? setup : { ...setup, tools: digestTools(tools) },
      conversation: base?.conversation ?? randomUUID(),
      canCheckpoint,
    };
    this.#run = runs.open(
      about,
      () => new TurnDriver(backend, { system, messages, tools, choice, resume: base?.resume }, options),
    );
    return this.#read(this.#run);
  }

  /** Upstream would silently drop what does not fit. */
  #checkFit(tokens: number): void {
    const { size, isKnown } = this.#services.catalog.windowOf(this.#request.choice);
    if (isKnown && tokens > size) throw overflowError(tokens, size);
  }

  async #read(run: OpenRun): Promise<Reading> {
    const recorder = this.#recorder;
    const onDelta = this.#isHeld ? undefined : this.#client.onDelta;
    recorder.conversation = run.conversation;
    const { policy } = this.#services;
    const filter = policy && filterCallsByPolicy(policy, run);
    const reading = await readReply(run, this.#request, filter, (delta) => {
      recorder.noteOutput();
      return onDelta?.(delta);
    }).catch((caught: unknown) => {
      recorder.charge(run.turn.bills.cut(run.turn.meter.read()));
      throw caught;
    });
    if (reading.type === "replied") recorder.noteOutput();
    // A step that upstream refused before any output did no work.
    if (reading.type !== "failed" || reading.spoke || reading.error.code === "timeout") {
      recorder.charge(run.turn.bills.cut(reading.type === "replied" ? reading.reply.usage : run.turn.meter.read()));
    }
    return reading;
  }

  #announce(continuation: Continuation): void {
    this.#recorder.continuation = continuation;
    this.#client.onContinuation(continuation);
  }

  #replied(reading: Reading): Replied {
    this.#client.signal.throwIfAborted();
    if (reading.type === "failed") throw reading.error;
    if (reading.type === "cancelled")
      throw new CaretgateError(
        "unavailable",
        "The run was ended: the gateway is stopping, or your account has changed.",
      );
    return reading;
  }

  #park(reply: Reply): void {
    if (this.#run) this.#services.runs.park(this.#run, parkingOf(this.#request, reply));
    this.#run = undefined;
  }

  /** `UsageRecorder.close` waits for this before the response ends, because the follow-up can arrive at once. */
  #save(reply: Reply, checkpoint: Checkpoint): void {
    if (!this.#run?.canCheckpoint) return;
    const { setup, conversation, turn } = this.#run;
    const saved = {
      digest: this.#request.digest.after(reply),
      system: setup.system,
      conversation,
      tokens: turn.meter.context,
    };
    this.#recorder.include(this.#services.checkpoints?.save(setup.owner, saved, checkpoint));
  }

  #release(): void {
    if (this.#run) this.#services.runs.release(this.#run);
    this.#run = undefined;
  }
}
