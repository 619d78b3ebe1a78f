import { compact } from "../../core/compaction.ts";
import { CaretgateError, type ErrorCode, overflowError } from "../../core/error.ts";
import type { Message } from "../../core/transcript.ts";
import type { TurnEnding } from "../../core/turn/driver.ts";
import { estimateMessages, estimatePrompt } from "../../core/usage.ts";
import { isDenial } from "../../policy/enforce.ts";
import type { Admission } from "../../runs/admission.ts";
import type { Continuation, RebuildReason } from "../../runs/continuation.ts";
import { errorOf, type Run, type RunPlan } from "../../runs/run.ts";
import { StepRecorder } from "../../runs/step-recorder.ts";
import { type EntryOutcome, totalOf } from "../../runs/usage-recorder.ts";
import type { FoundCheckpoint } from "../../store/checkpoints.ts";
import { withImages } from "../sessions/images.ts";
import { TurnIsOver } from "../sessions/journal.ts";
import type { ActorLog } from "./actor-log.ts";
import { openWorkspace } from "./builtin-tools.ts";
import type { Actor, TurnContext } from "./context.ts";
import { callAgain } from "./cut-off.ts";
import type { Past } from "./past.ts";
import { principalOf } from "./spending.ts";
import { toolsOf } from "./tool-calls.ts";
import { passedByPolicy } from "./withholding.ts";

export interface OpenedRun {
  readonly run: Run;
  /** Resolves once the run has ended, and its usage is recorded. */
  readonly finished: Promise<TurnEnding>;
}

type Plan = Pick<RunPlan, "system" | "tools" | "workspace" | "checkpoint" | "continuation" | "messages" | "recent">;

/** A history is compacted, to half of the window, once it fills this share of it. */
const NEARLY_FULL = 0.8;
/** A history of fewer tokens than this is not what fills a window. */
const MIN_BUDGET = 1000;
/** Failures of a summary that would come back at every try, as a denial would, and so must not fail the turn. */
const NO_SUMMARY: readonly ErrorCode[] = ["overflow", "upstream", "invalid_request"];
const PARK_MARGIN_MS = 60_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Starts an agent's or a subagent's runs, each on its history as it stands then, compacted if it has to be. */
export class ActorRuns {
  readonly #context: TurnContext;
  readonly #actor: Actor;
  readonly #log: ActorLog;
  readonly #past: Past;
  #isFirst = true;

  constructor(context: TurnContext, actor: Actor, log: ActorLog, past: Past) {
    this.#context = context;
    this.#actor = actor;
    this.#log = log;
    this.#past = past;
  }

  /** `overflow` is the failure of the last run, if that did not fit. `notes` follow the history, and are not logged. */
  async next(
    admission: Admission,
    overflow: CaretgateError | undefined,
    notes: readonly Message[],
  ): Promise<OpenedRun> {
    const { instructions: system } = this.#actor.agent;
    const tools = toolsOf(this.#actor.agent);
    const past = this.#past;
    const fixedTokens = estimatePrompt({ system, messages: [...past.lead, ...notes] }, tools);
    const { start, messages } = await this.#fittingHistory(admission, fixedTokens, overflow);
    const checkpoint = checkpointIn(start);
    const continuation = this.#continuation(start, messages);
    const recent = this.#isFirst ? await past.repeatedTurns() : this.#log.messages;
    this.#isFirst = false;
    return this.#open(admission, {
      system,
      tools,
      workspace: admission.backend.gatesBuiltins ? await openWorkspace(this.#context, this.#actor.agent) : undefined,
      checkpoint,
      continuation,
      messages: async (from) => [
        ...(from ? messages : [...past.lead, ...(checkpoint ? await past.messages() : messages)]),
        ...callAgain(messages),
        ...notes,
      ],
      recent,
    });
  }

  /**
   * The checkpoint to start from, or why there is none, and the messages to send. `fixedTokens` is the size of the
   * instructions and tools, which a checkpoint's size includes.
   */
  async #fittingHistory(
    admission: Admission,
    fixedTokens: number,
    overflow: CaretgateError | undefined,
  ): Promise<{ start: FoundCheckpoint | RebuildReason; messages: readonly Message[] }> {
    const start = await this.#past.checkpoint();
    const checkpoint = checkpointIn(start);
    const messages = await this.#past.messages(checkpoint);
    const room = admission.window.limit - fixedTokens;
    const tokens = Math.max(0, (checkpoint?.tokens ?? 0) - fixedTokens) + estimateMessages(messages);
    if (!overflow && tokens <= NEARLY_FULL * room) return { start, messages };

    const whole = checkpoint ? await this.#past.messages() : messages;
    const compacted = await this.#compact(admission, whole, room);
    if (compacted) return { start: "compacted", messages: compacted };
    if (!overflow) return { start, messages };
    // The log is as small as it gets, but upstream's own state may hold more than the log does.
    if (checkpoint) return { start: "checkpoint_lost", messages: whole };
    throw overflow;
  }

  #continuation(start: FoundCheckpoint | RebuildReason, messages: readonly Message[]): Continuation {
    if (start === "compacted" || start === "checkpoint_lost") return { way: "rebuilt", reason: start };
    if (!this.#isFirst)
      return {
        way: "rebuilt",
        reason: messages.at(-1)?.role === "user" && this.#log.has("answer.rejected") ? "repair" : "run_gone",
      };
    if (typeof start === "object") return { way: "checkpoint" };
    return messages.length === 1 ? { way: "new" } : { way: "rebuilt", reason: start };
  }

  /** Records the compaction, and gives the history that it leaves. Gives nothing if there was nothing to gain. */
  async #compact(
    admission: Admission,
    messages: readonly Message[],
    room: number,
  ): Promise<readonly Message[] | undefined> {
    // A message that can never fit is refused, and must not cost the history before it.
    const newest = messages.slice(-1).filter(({ role }) => role === "user");
    if (estimateMessages(newest) > room) throw overflowError(estimateMessages(newest), Math.max(0, room));
    const passed = await this.#passed(admission, this.#actor.agent.instructions, messages);
    const budget = Math.max(MIN_BUDGET, Math.min(room, estimateMessages(messages)) / 2);
    const compaction = await compact(passed, budget, (part) => this.#summarise(admission, part));
    if (compaction) this.#log.add({ type: "history.compacted", ...compaction });
    await this.#log.flush();
    return compaction?.messages;
  }

  async #summarise(admission: Admission, messages: readonly Message[]): Promise<string | undefined> {
    const continuation = { way: "rebuilt", reason: "compacted" } as const;
    try {
      const plan = { system: "", tools: [], continuation, messages: async () => messages, recent: [] };
      const { run, finished } = await this.#open(admission, plan);
      let text = "";
      for await (const event of run.events)
        text += event.type === "text" ? event.text : event.type === "step" ? "\n\n" : "";
      const ending = await finished;
      this.#actor.signal.throwIfAborted();
      if (ending.type !== "completed") throw errorOf(ending);
      await admission.checkResponse(text);
      return text;
    } catch (caught) {
      if (caught instanceof CaretgateError && (NO_SUMMARY.includes(caught.code) || isDenial(caught))) return undefined;
      throw caught;
    }
  }

  #passed(admission: Admission, system: string, messages: readonly Message[]): Promise<readonly Message[]> {
    return passedByPolicy(admission, { system, messages }, this.#context.turn.session.completed_seq > 0);
  }

  async #open(admission: Admission, plan: Plan): Promise<OpenedRun> {
    const { services, turn, whileQueued } = this.#context;
    const { agent, subagent, signal } = this.#actor;
    const { id, agent: name } = turn.session;
    const model = admission.choice.model.id;
    const payer = { ...principalOf(turn), agent: name, client: `agent/${name}` };
    const recorder = new StepRecorder(services.runs.sinks, payer, admission.tariff);
    this.#context.tokens.check();
    this.#context.tokens.count(recorder.steps);
    const record = async (outcome: EntryOutcome): Promise<void> => {
      const { steps } = recorder;
      const estimated = steps.some(({ billed }) => !billed);
      if (steps.length > 0) this.#log.add({ type: "usage", usage: totalOf(steps), estimated, model });
      await recorder.close(signal.aborted ? outcomeOf(signal.reason) : outcome);
    };
    const { approvalTimeoutMs, toolTimeoutMs } = agent.limits;
    const longestTool = Math.max(toolTimeoutMs, ...agent.tools.map(({ timeoutMs }) => timeoutMs ?? 0));
    try {
      const run = await services.runs.start(admission, {
        ...plan,
        messages: async (from) =>
          this.#passed(admission, plan.system, await withImages(services.store.images, id, await plan.messages(from))),
        conversation: id,
        recorder,
        // Tools and approvals have deadlines of their own, which the model is told of. This one is behind them.
        parkMs: Math.min(approvalTimeoutMs + longestTool + PARK_MARGIN_MS, LONGEST_TIMER_MS),
        unbatched: true,
        queue: { isSubagent: subagent !== undefined, during: whileQueued },
        signal,
      });
      const cancel = (): void => run.cancel();
      signal.addEventListener("abort", cancel);
      if (signal.aborted) cancel();
      const finished = run.ended.then(async (ending) => {
        signal.removeEventListener("abort", cancel);
        await record(ending.type === "failed" ? ending.error.code : ending.type === "completed" ? "done" : "cancelled");
        return ending;
      });
      return { run, finished };
    } catch (caught) {
      await record(outcomeOf(caught));
      throw caught;
    }
  }
}

function checkpointIn(start: FoundCheckpoint | RebuildReason): FoundCheckpoint | undefined {
  return typeof start === "object" ? start : undefined;
}

function outcomeOf(caught: unknown): EntryOutcome {
  return caught instanceof TurnIsOver ? "cancelled" : CaretgateError.from(caught).code;
}
