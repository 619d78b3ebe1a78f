import { setTimeout as sleep } from "node:timers/promises";
import { AnswerFormat, stillWrong } from "../../core/answer-format.ts";
import type { Checkpoint } from "../../core/backend.ts";
import { CaretgateError, type ErrorCode, logIfBug } from "../../core/error.ts";
import { newId } from "../../core/ids.ts";
import type { Approval, DirectCall, TurnResult } from "../../core/session.ts";
import { type Message, textPart } from "../../core/transcript.ts";
import type { Admission } from "../../runs/admission.ts";
import { errorOf, type Run } from "../../runs/run.ts";
import { ActorLog } from "./actor-log.ts";
import { ActorRuns } from "./actor-runs.ts";
import type { Actor, TurnContext } from "./context.ts";
import { TurnDenied } from "./gate.ts";
import { type Past, sessionPast, subagentPast } from "./past.ts";
import type { ToolOutput } from "./run-tool.ts";
import { budgetsOfAgent } from "./spending.ts";
import { ToolCalls } from "./tool-calls.ts";

/** A run that ended with an answer. */
interface Completion {
  readonly run: Run;
  readonly checkpoint: Checkpoint | undefined;
}

export interface Answer extends Completion {
  readonly result: TurnResult;
  /** What a parent is told: all that was said or, under a schema, the answer alone. */
  readonly text: string;
}

/** How one run ended, if it did not end the turn. */
interface Setback {
  readonly error: CaretgateError;
  /** Absent if the run ended before any output. */
  readonly calls?: ToolCalls;
  readonly wasEvicted?: boolean;
}

/** The failures after which another run may get further, and the pause before each such run. */
const DROPS: readonly ErrorCode[] = ["unavailable", "conversation_lost", "timeout", "upstream"];
const PAUSES_MS = [0, 250, 1000, 4000];
/** A run that finished this many calls shows that the connection works, so the drops before it no longer count. */
const HEALTHY_RUN_CALLS = 10;
/** How often in a row a history is halved for an upstream that still finds it too long. */
const MAX_OVERFLOWS = 3;

/** The work of an agent, or of a subagent, in one turn. */
export class AgentLoop {
  readonly #context: TurnContext;
  readonly #actor: Actor;
  readonly #log: ActorLog;
  readonly #past: Past;
  readonly #runs: ActorRuns;
  readonly #format: AnswerFormat | undefined;
  readonly #over = new AbortController();

  /** A subagent is given its `task`. The session's own agent finds its history in the log. */
  constructor(context: TurnContext, actor: Actor, task?: string) {
    this.#context = context;
    this.#actor = { ...actor, signal: AbortSignal.any([actor.signal, this.#over.signal]) };
    this.#log = new ActorLog(context.writer, actor.subagent, task ? [{ type: "turn.started", message: task }] : []);
    this.#past = task ? subagentPast(this.#log) : sessionPast(context, actor.agent);
    this.#runs = new ActorRuns(context, this.#actor, this.#log, this.#past);
    const schema = (task ? undefined : context.turn.task.outputSchema) ?? actor.agent.outputSchema;
    this.#format = schema && new AnswerFormat(schema);
  }

  /** Runs until the model has answered. Rejects with a `CaretgateError`, or with the reason of the actor's signal. */
  async run(): Promise<Answer> {
    const { agent, subagent, signal } = this.#actor;
    const { services, gate, turn } = this.#context;
    let pauses = [...PAUSES_MS];
    /** The overflows since the last call that finished. */
    let overflows: CaretgateError[] = [];
    try {
      for (;;) {
        const admission = await services.runs.admit({
          model: (subagent ? undefined : turn.task.model) ?? agent.model,
          policy: agent.policy,
          context: gate.context,
          keyName: turn.task.keyName,
          budgets: budgetsOfAgent(agent, turn.session.agent),
        });
        const outcome = await this.#runOnce(admission, overflows.at(-1));
        signal.throwIfAborted();
        if (!("error" in outcome)) {
          const answer = await this.#accept(admission, outcome);
          if (answer) return answer;
          overflows = [];
          continue;
        }

        const { error, calls, wasEvicted } = outcome;
        if (calls?.finished) overflows = [];
        if (calls && calls.finished >= HEALTHY_RUN_CALLS) pauses = [...PAUSES_MS];
        // Upstream may drop a run long before a person answers it. Like giving up its slot, that costs only a new run.
        if (wasEvicted || (calls?.awaitsPerson && error.retryable)) overflows = [];
        else if (error.code === "overflow" && overflows.length < MAX_OVERFLOWS) overflows.push(error);
        else if (error.retryable && DROPS.includes(error.code) && pauses.length > 0)
          await pause(pauses.shift(), signal);
        else throw error;

        await calls?.settle();
        // The next run starts from the log, which lacks what was held back.
        if (admission.holdsResponses) this.#log.forgetText();
      }
    } finally {
      this.#over.abort(new Error("The turn has ended."));
    }
  }

  /** Calls one of the agent's tools without the model. */
  async callDirectly({ tool, args }: DirectCall): Promise<void> {
    const calls = this.#callsOf(undefined);
    calls.start({ id: newId("call_"), name: tool, input: args });
    await calls.settle();
  }

  /** Finishes a call that another node left waiting for this approval. */
  resume(approval: Approval): Promise<ToolOutput> {
    return this.#callsOf(undefined).resume(approval);
  }

  async #runOnce(admission: Admission, overflow: CaretgateError | undefined): Promise<Completion | Setback> {
    const rule = this.#format && `This holds for the current turn only. ${this.#format.rule}`;
    const notes: Message[] = rule ? [{ role: "system", content: [textPart(rule)] }] : [];
    const opened = await this.#runs.next(admission, overflow, notes).catch((caught: unknown) => {
      if (caught instanceof CaretgateError) return caught;
      throw caught;
    });
    if (opened instanceof CaretgateError) return { error: opened };
    const { run } = opened;
    const calls = this.#callsOf(run);
    try {
      for await (const event of run.events) {
        if (event.type === "text" || event.type === "reasoning") this.#log.say(event, admission.holdsResponses);
        else if (event.type === "step") this.#log.beginStep();
        else if (event.type === "calls") for (const call of event.calls) calls.start(call);
        else if (event.type === "permission") calls.permit(event.call, event.builtinId);
        else if (event.type === "builtin-started" || event.type === "builtin-finished") calls.follow(event);
      }
    } catch (caught) {
      this.#over.abort(caught);
    }
    const ending = await opened.finished;
    if (ending.type === "completed") return { run, checkpoint: ending.checkpoint };
    return { error: errorOf(ending), calls, wasEvicted: run.wasEvicted };
  }

  /** Gives the answer, once the policy and the schema have let it pass. Gives nothing if the model is to try again. */
  async #accept(admission: Admission, completion: Completion): Promise<Answer | undefined> {
    const { text } = this.#log;
    await admission.checkResponse(text);
    if (admission.holdsResponses) this.#log.release();
    if (!this.#format) return { ...completion, text, result: { answer: this.#log.answer } };

    const answer = this.#format.tidy(this.#log.answer);
    const checked = this.#format.check(answer);
    if (checked.problem === undefined)
      return { ...completion, text: answer, result: { answer, output: checked.value } };
    if (await this.#past.wasRejected()) throw new CaretgateError("invalid_output", stillWrong(checked.problem));
    this.#log.add({ type: "answer.rejected", problem: checked.problem });
    return undefined;
  }

  #callsOf(run: Run | undefined): ToolCalls {
    const onFailure = (caught: unknown): void => {
      // A result that does not fit is in the log, and the next run gets as much of it as it can.
      if (run && caught instanceof CaretgateError && caught.code === "overflow") run.fail(caught);
      else this.#over.abort(caught);
    };
    const delegate = (actor: Actor, task: string): Promise<ToolOutput> => this.#delegate(actor, task);
    return new ToolCalls(this.#context, this.#actor, this.#log, { delegate, onFailure }, run);
  }

  /** A subagent's failure is a result for its parent to read, unless it is one that must end the turn. */
  async #delegate(actor: Actor, task: string): Promise<ToolOutput> {
    const { services, turn } = this.#context;
    try {
      return { output: (await new AgentLoop(this.#context, actor, task).run()).text, isError: false };
    } catch (caught) {
      if (!(caught instanceof CaretgateError) || caught.code === "breaker" || caught instanceof TurnDenied)
        throw caught;
      // Only the end of the turn closes an approval that nobody waits for.
      const approvals = await services.journal.openApprovals(turn);
      if (approvals.some(({ subagent }) => `${subagent}/`.startsWith(`${actor.subagent}/`))) throw caught;
      logIfBug(services.log, caught, `the subagent ${actor.subagent} met an unexpected failure`);
      return { output: `The subagent failed: ${caught.message}`, isError: true };
    }
  }
}

function pause(ms: number | undefined, signal: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => signal.throwIfAborted());
}
