import type { Answer, Checkpoint, Resume, RunRequest } from "../core/backend.ts";
import { CaretgateError, type ErrorCode } from "../core/error.ts";
import { newConversationId } from "../core/ids.ts";
import type { ClientMessage, Message } from "../core/transcript.ts";
import { TurnDriver, type TurnEnding, type TurnEvent } from "../core/turn/driver.ts";
import type { Steps } from "../core/turn/steps.ts";
import { estimateMessages, estimateParts, estimatePrompt } from "../core/usage.ts";
import type { Checkpoints, FoundCheckpoint, NewCheckpointKey } from "../store/checkpoints.ts";
import { acknowledgement } from "./acknowledgement.ts";
import type { Admission } from "./admission.ts";
import type { Continuation } from "./continuation.ts";
import type { UnbilledRun } from "./late-bills.ts";
import type { Activity, Member, RunPool } from "./pool.ts";
import type { UpstreamIds } from "./upstream-ids.ts";
import type { Recorder, UsageSinks } from "./usage-recorder.ts";

export interface RunServices {
  readonly pool: RunPool;
  readonly upstreamIds: UpstreamIds;
  /** Absent if no conversation content is to be stored. */
  readonly checkpoints: Checkpoints | undefined;
  readonly sinks: UsageSinks;
  /** How long upstream may make no progress. */
  readonly stallMs: number;
  /** Given when there are several nodes. */
  readonly nodeId?: string | undefined;
  /** Is told of each run that has ended, in case upstream bills it later. */
  expectBill(admission: Admission, run: UnbilledRun): void;
}

export interface RunPlan extends Pick<RunRequest, "system" | "tools" | "webSearch" | "workspace"> {
  /** Even a rebuild starts from a checkpoint if there is one, and then repeats only the history after it. */
  readonly checkpoint?: FoundCheckpoint | undefined;
  readonly continuation: Continuation;
  /** The messages that follow this checkpoint or, given none, all of them. */
  messages(checkpoint: FoundCheckpoint | undefined): Promise<readonly Message[]>;
  /** The latest messages, in which a loop would show. */
  readonly recent: readonly ClientMessage[];
  /** Names the conversation in the ledger and the store. By default it is the checkpoint's, or a new one. */
  readonly conversation?: string;
  readonly recorder: Recorder;
  /** How long a call may wait for its answer. */
  readonly parkMs: number;
  readonly unbatched?: boolean;
  /** Makes it wait for a slot if there is none, instead of failing. `during` is given that wait. */
  readonly queue?: { readonly isSubagent: boolean; during(wait: Promise<void>): Promise<void> };
  /** Cancels the start. A run that has started is ended with `cancel`. */
  readonly signal: AbortSignal;
}

/** Failures that say what is wrong. Any other, before any output, may be the checkpoint's fault. */
const EXPLAINED: readonly ErrorCode[] = [
  "invalid_request",
  "too_large",
  "unauthenticated",
  "forbidden",
  "model_not_found",
  "overflow",
  "rate_limited",
  "quota",
  "breaker",
  "busy",
];

/** A run that is open upstream. It holds a slot, and each of its steps is checked against the limits and recorded. */
export class Run implements Member {
  readonly owner: string;
  /** The same for a run and those that continue from its checkpoints. */
  conversation = "";
  /** Whether it was ended to make room for another. */
  wasEvicted = false;
  readonly #services: RunServices;
  #admission: Admission;
  #recorder: Recorder;
  /** Set from the first attempt on, and so on every run that `start` gives. */
  #driver!: TurnDriver;
  #isCancelled = false;
  #upstreamId = "";
  /** What the turns that loaded a long history have added to the checkpoint that they started from. */
  readonly #loaded = new Map<string, Uint8Array>();

  private constructor(services: RunServices, admission: Admission, recorder: Recorder) {
    this.owner = admission.owner;
    this.#services = services;
    this.#admission = admission;
    this.#recorder = recorder;
  }

  static async start(services: RunServices, admission: Admission, plan: RunPlan): Promise<Run> {
    const run = new Run(services, admission, plan.recorder);
    const cancel = (): void => run.cancel();
    plan.signal.addEventListener("abort", cancel);
    try {
      await run.checkLimits(plan.recent);
      const ending = await run.#resumeOrRebuild(plan);
      plan.signal.throwIfAborted();
      if (ending && ending.type !== "completed") throw errorOf(ending);
      void run.ended.then(() => run.#leave());
      return run;
    } catch (caught) {
      run.cancel();
      throw caught;
    } finally {
      plan.signal.removeEventListener("abort", cancel);
    }
  }

  /** In order, closed by one ending. A reader may leave after `calls`, and a later one goes on from there. */
  get events(): AsyncIterable<TurnEvent> {
    return this.#driver.events;
  }

  get ended(): Promise<TurnEnding> {
    return this.#driver.ended;
  }

  get steps(): Steps {
    return this.#driver.steps;
  }

  get isOver(): boolean {
    return this.#driver.isOver;
  }

  get hasOpenCalls(): boolean {
    return this.#driver?.hasOpenCalls ?? false;
  }

  set activity(activity: Activity) {
    this.#services.pool.update(this, activity);
  }

  /** Hands a parked run to the request that goes on with it, whose limits and entry apply from now on. */
  unpark(admission: Admission, recorder: Recorder): void {
    this.#admission = admission;
    this.#recorder = recorder;
    this.activity = "working";
  }

  checkLimits(recent: readonly ClientMessage[]): Promise<void> {
    return this.#admission.checkLimits(recent, this.#recorder.unrecorded);
  }

  /** Answers calls, by their ids. Rejects, and answers none, if the results do not fit or a limit is reached. */
  async answer(results: ReadonlyMap<string, Answer>, recent: readonly ClientMessage[]): Promise<void> {
    await this.checkLimits(recent);
    this.#admission.checkFit(estimateParts([...results.values()].flatMap(({ content }) => content)));
    for (const [callId, result] of results) this.#driver.answer(callId, result);
  }

  /** Stores the checkpoint that the run ended with. Never rejects: without it, the next turn is only rebuilt. */
  async save(key: NewCheckpointKey, { state, blobs }: Checkpoint): Promise<void> {
    const { checkpoints, sinks } = this.#services;
    const saved = { ...key, conversation: this.conversation, upstreamId: this.#upstreamId, tokens: this.steps.context };
    const all = this.#loaded.size > 0 ? new Map([...this.#loaded, ...blobs]) : blobs;
    await checkpoints?.save(this.owner, saved, { state, blobs: all }).catch(sinks.onTrouble);
  }

  cancel(): void {
    this.#isCancelled = true;
    this.#driver?.cancel();
    this.#leave();
  }

  fail(error: CaretgateError): void {
    this.#driver.fail(error);
  }

  evict(): void {
    this.wasEvicted = true;
    this.cancel();
  }

  /** Gives the ending, if the run ended before any output. */
  async #resumeOrRebuild(plan: RunPlan): Promise<TurnEnding | undefined> {
    const { checkpoints, sinks } = this.#services;
    const { checkpoint } = plan;
    const first = await this.#attempt(plan, checkpoint, plan.continuation);
    if (!checkpoint || first?.type !== "failed") return first;
    const { code } = first.error;
    if (EXPLAINED.includes(code) || (first.progress === "unsent" && code !== "conversation_lost")) return first;

    const second = await this.#attempt(plan, undefined, { way: "rebuilt", reason: "checkpoint_lost" });
    // If the rebuild fails too, the trouble was probably not the checkpoint's.
    const isToBlame = code === "conversation_lost" || second === undefined || second.type === "completed";
    if (isToBlame) await checkpoints?.drop(checkpoint).catch(sinks.onTrouble);
    return second;
  }

  async #attempt(
    plan: RunPlan,
    checkpoint: FoundCheckpoint | undefined,
    continuation: Continuation,
  ): Promise<TurnEnding | undefined> {
    const { system, tools, webSearch, workspace } = plan;
    const { backend, choice, window } = this.#admission;
    this.conversation = plan.conversation ?? checkpoint?.conversation ?? newConversationId();
    this.#recorder.announce(this.conversation, continuation);
    const messages = await plan.messages(checkpoint);
    const fixedTokens = estimatePrompt({ system, messages: [] }, tools);
    const addedTokens = estimateMessages(messages);
    let tokens = checkpoint?.tokens ?? fixedTokens;
    // Upstream counts more than the history, so a checkpoint that looks too full is judged as its rebuild would be.
    const isInDoubt = checkpoint && tokens + addedTokens > window.limit;
    const checkedTokens = fixedTokens + (isInDoubt ? estimateMessages(await plan.messages(undefined)) : addedTokens);
    this.#admission.checkFit(checkedTokens);
    plan.signal.throwIfAborted();
    if (!this.#driver) await this.#takeSlot(plan);

    const conversationId = this.#services.upstreamIds.take(this, checkpoint?.upstreamId);
    this.#upstreamId = conversationId;
    const request = {
      system,
      messages,
      tools,
      webSearch,
      workspace,
      choice,
      conversationId,
      resume: checkpoint?.resume,
    };
    const parts = backend.inParts(request);
    this.#loaded.clear();

    // Upstream takes a long history only over several turns. Nobody sees the replies, except that to the last part.
    let { resume } = request;
    for (const part of parts?.slice(0, -1) ?? []) {
      const driver = this.#drive(plan, { ...request, messages: [part], resume }, tokens + estimateMessages([part]));
      const ending = await acknowledgement(driver);
      if (ending.type !== "completed") return ending;
      resume = this.#resumeFrom(ending.checkpoint, request.resume);
      tokens = driver.steps.context;
      // The first turn may be the first to report the window.
      this.#admission.checkFit(checkedTokens);
      await this.checkLimits([]);
    }
    const last = parts?.slice(-1) ?? messages;
    tokens += parts ? estimateMessages(last) : addedTokens;
    return this.#drive(plan, { ...request, messages: last, resume }, tokens).began;
  }

  async #takeSlot({ queue }: RunPlan): Promise<void> {
    const { pool } = this.#services;
    if (!queue) return pool.enter(this);
    const wait = pool.queue(this, queue.isSubagent);
    if (!wait) return;
    await queue.during(wait);
    // Others have been spending meanwhile.
    await this.checkLimits([]);
  }

  #leave(): void {
    this.#services.upstreamIds.release(this);
    this.#services.pool.leave(this);
  }

  #drive({ parkMs, unbatched, signal }: RunPlan, request: RunRequest, promptTokens: number): TurnDriver {
    signal.throwIfAborted();
    if (this.#isCancelled) throw errorOf({ type: "cancelled" });
    const { stallMs, nodeId, expectBill } = this.#services;
    const admission = this.#admission;
    const { backend, window, tariff } = admission;
    const options = { timing: { stallMs, parkMs }, window, promptTokens, price: tariff.price, nodeId, unbatched };
    const driver = new TurnDriver(backend, request, { ...options, onStep: this.#charge });
    const unbilled = { conversationId: this.#upstreamId, steps: driver.steps.charged, isFirst: !request.resume };
    void driver.ended.then(() => expectBill(admission, unbilled));
    this.#driver = driver;
    return driver;
  }

  readonly #charge: Recorder["charge"] = (step) => this.#recorder.charge(step);

  #resumeFrom({ state, blobs }: Checkpoint, base: Resume | undefined): Resume {
    for (const [id, data] of blobs) this.#loaded.set(id, data);
    return { state, blob: async (id) => this.#loaded.get(id) ?? base?.blob(id) };
  }
}

/** The error for a run that did not complete, and that its own reader did not cancel. */
export function errorOf(ending: Exclude<TurnEnding, { type: "completed" }>): CaretgateError {
  if (ending.type === "failed") return ending.error;
  return new CaretgateError("unavailable", "The run was ended: the gateway is stopping, or your account has changed.");
}
