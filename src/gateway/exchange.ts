import type { Reply } from "../core/dialect.ts";
import type { ErrorCode } from "../core/error.ts";
import { outputsOf } from "../core/outputs.ts";
import type { Message, Tool } from "../core/transcript.ts";
import type { Admission } from "../runs/admission.ts";
import type { Continuation, RebuildReason } from "../runs/continuation.ts";
import { errorOf } from "../runs/run.ts";
import type { Runs } from "../runs/runs.ts";
import type { UsageRecorder } from "../runs/usage-recorder.ts";
import type { AttachmentServices } from "./attachments/attachments.ts";
import { answersTo } from "./history/answers.ts";
import { findStart } from "./history/find-start.ts";
import type { Claim, ClientRun, ParkedRuns } from "./history/parked-runs.ts";
import { parkingOf } from "./history/parking.ts";
import { filterCallsByPolicy } from "./reply/call-filter.ts";
import { type DeltaListener, type Reading, readReply } from "./reply/read-reply.ts";
import { digestTools, type Request } from "./request.ts";
import { afterSearch, type SearchServices } from "./search.ts";

export interface GatewayServices extends AttachmentServices, SearchServices {
  readonly runs: Runs;
  readonly parked: ParkedRuns;
  /** How long a run waits for a client's tool results. */
  readonly parkMs: number;
}

/** The other end of one request. */
export interface Client {
  /** Aborts when the client leaves. */
  readonly signal: AbortSignal;
  /** Comes before any delta, and again if the first way turns out to be closed. */
  readonly onContinuation: (continuation: Continuation) => void;
  /** Is told, before any delta, of something that the request declares and the gateway has turned off. */
  readonly onIgnored?: ((name: string) => void) | undefined;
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

/** One request: it goes on with a parked run or starts one, reads a reply, and then parks or ends the run. */
export class Exchange {
  readonly #services: GatewayServices;
  readonly #admission: Admission;
  readonly #request: Request;
  readonly #client: Client;
  readonly #recorder: UsageRecorder;
  /** The run that this request holds, and must park or cancel. */
  #held: ClientRun | undefined;

  constructor(
    services: GatewayServices,
    admission: Admission,
    request: Request,
    client: Client,
    recorder: UsageRecorder,
  ) {
    this.#services = services;
    this.#admission = admission;
    this.#request = request;
    this.#client = client;
    this.#recorder = recorder;
  }

  async respond(): Promise<Reply> {
    const release = (): void => this.#release();
    this.#client.signal.addEventListener("abort", release);
    try {
      const first = await this.#firstReply();
      const { reply, checkpoint } = await this.#enforceConstraints(first);
      const shown = this.#isHeldBack ? await this.#showHeldBack(reply) : reply;
      const held = this.#held;
      if (held && reply.calls.length > 0) {
        this.#held = undefined;
        this.#services.parked.park(held, parkingOf(this.#request, reply));
      } else if (held?.canCheckpoint && checkpoint) {
        // The response waits for this, because the follow-up can arrive at once.
        const key = {
          ...this.#request.digest.keyAfter(reply.text),
          system: held.setup.system,
          replaces: held.replaces,
        };
        this.#recorder.include(held.run.save(key, checkpoint));
      }
      return shown;
    } finally {
      this.#client.signal.removeEventListener("abort", release);
      release();
    }
  }

  /** Whether the reply must be checked before the client sees any of it. */
  get #isHeldBack(): boolean {
    return this.#request.constraints.holdsReply || this.#admission.holdsResponses;
  }

  async #firstReply(): Promise<Replied> {
    const { messages, firstNewIndex, constraints, attachments } = this.#request;
    // Resolved before the claim, so that a refusal does not cost the run.
    await attachments.forModel(messages.slice(firstNewIndex));
    this.#client.signal.throwIfAborted();
    const attempt = { notes: constraints.notes, tools: constraints.tools, canCheckpoint: true };
    const claim = this.#services.parked.claim(this.#request);
    if (claim.type === "missed") return this.#startRun(claim.reason, attempt);

    const reading = await this.#goOnLive(claim);
    const died = reading.type === "failed" && reading.progress === "sent" && DIED.includes(reading.error.code);
    return died && !reading.isPartial ? this.#startRun("run_gone", attempt) : this.#replied(reading);
  }

  async #goOnLive({ held, added }: Extract<Claim, { type: "claimed" }>): Promise<Reading> {
    const { run } = held;
    const { messages, constraints, attachments } = this.#request;
    this.#held = held;
    run.unpark(this.#admission, this.#recorder);
    await run.answer(answersTo(held.unshown, await attachments.forModel(added), constraints.notes), messages);
    this.#recorder.announce(run.conversation, { way: "live" });
    this.#recorder.draft(run.steps.nextInput);
    return this.#read(held);
  }

  /** `notLive` says why the request could not use a parked run, if it named one. */
  async #startRun(notLive: RebuildReason | undefined, { notes, tools, canCheckpoint }: Attempt): Promise<Replied> {
    const { runs, parkMs } = this.#services;
    const { system, messages, setup, constraints, attachments } = this.#request;
    this.#release();
    const { length, replaces, ...start } = await findStart(this.#request, runs.checkpoints, notLive).catch(
      (error: unknown) => {
        runs.sinks.onTrouble(error);
        return findStart(this.#request, undefined, notLive ?? "checkpoint_lost");
      },
    );
    const run = await runs.start(this.#admission, {
      ...start,
      system,
      tools,
      webSearch: setup.webSearch,
      messages: (checkpoint) => attachments.forModel([...messages.slice(checkpoint ? length : 0), ...notes]),
      recent: messages,
      recorder: this.#recorder,
      parkMs,
      signal: this.#client.signal,
    });
    const runSetup = tools === constraints.tools ? setup : { ...setup, tools: digestTools(tools) };
    this.#held = { run, setup: runSetup, canCheckpoint, replaces, unshown: [] };
    this.#client.signal.throwIfAborted();
    return this.#replied(await this.#read(this.#held));
  }

  /** Asks once more if the reply falls short. */
  async #enforceConstraints(first: Replied): Promise<Replied> {
    const { constraints } = this.#request;
    let reply = constraints.tidy(first.reply);
    const problem = constraints.problemWith(reply);
    if (problem) {
      const tools = constraints.requiredTools ?? constraints.tools;
      const notes = constraints.repair(reply, problem);
      reply = constraints.tidy((await this.#startRun("repair", { notes, tools, canCheckpoint: false })).reply);
      const stillWrong = constraints.problemWith(reply);
      if (stillWrong) throw constraints.failure(reply, stillWrong);
    }
    return { ...first, reply };
  }

  async #showHeldBack(reply: Reply): Promise<Reply> {
    const shown = { ...reply, reasoning: await this.#admission.checkResponse(reply.text, reply.reasoning) };
    for (const output of outputsOf(shown)) await this.#client.onDelta?.(output);
    return shown;
  }

  #read(held: ClientRun): Promise<Reading> {
    const { policy } = this.#services;
    const filter = policy && filterCallsByPolicy(policy, held.run);
    const listener = this.#isHeldBack ? undefined : this.#client.onDelta;
    const { needsSearch } = this.#request.constraints;
    return readReply(held, this.#request, filter, listener && needsSearch ? afterSearch(listener) : listener);
  }

  #replied(reading: Reading): Replied {
    this.#client.signal.throwIfAborted();
    if (reading.type !== "replied") throw errorOf(reading);
    return reading;
  }

  #release(): void {
    this.#held?.run.cancel();
    this.#held = undefined;
  }
}
