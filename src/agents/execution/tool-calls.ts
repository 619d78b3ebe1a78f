import type { Answer, BuiltinEvent } from "../../core/backend.ts";
import { NOT_RUN, OUTCOME_UNKNOWN } from "../../core/call-outcome.ts";
import { newId } from "../../core/ids.ts";
import { type Approval, provenanceOf } from "../../core/session.ts";
import { type Tool, type ToolCall, textOf, textPart } from "../../core/transcript.ts";
import type { Run } from "../../runs/run.ts";
import type { Agent } from "../definitions/agent.ts";
import type { ActorLog } from "./actor-log.ts";
import { askUserTool, question } from "./ask-user.ts";
import type { Actor, TurnContext } from "./context.ts";
import { standInFor } from "./cut-off.ts";
import { type Asker, type GatedCall, type Ruling, TurnDenied } from "./gate.ts";
import { runAsTool, runTool, type ToolOutput } from "./run-tool.ts";
import { principalOf } from "./spending.ts";
import { diffOfWrite } from "./write-diff.ts";

export interface CallHandlers {
  /** Runs a subagent on a task. */
  delegate(actor: Actor, task: string): Promise<ToolOutput>;
  /** Is told of a failure that ends the actor's work. */
  onFailure(caught: unknown): void;
}

/** A built-in call that has started and not finished. */
interface Builtin {
  /** Upstream's own ids are not unique across runs. */
  readonly callId: string;
  /** How many of its requests for permission have no verdict yet. */
  questions: number;
  /** Its latest request that has one. */
  judged?: { readonly call: GatedCall; readonly ruling: Ruling };
  /** Upstream has given it up without hearing its verdict. */
  isUnanswered?: boolean;
  /** What its write changes, if it has been permitted one. */
  diff?: string | undefined;
}

/** A result as it is logged. The model is given only the output. */
type Logged = ToolOutput & { readonly diff?: string | undefined };

const MAX_LOGGED_OUTPUT = 100_000;

/**
 * The calls that one run makes. Each is in the log before it runs, and its result is before the model gets it. A call
 * that is under way outlasts its run, so that the next run finds its result in the log.
 */
export class ToolCalls {
  /** How many calls have finished. */
  finished = 0;
  readonly #context: TurnContext;
  readonly #actor: Actor;
  readonly #log: ActorLog;
  readonly #handlers: CallHandlers;
  /** Absent for a call that is made without the model. */
  readonly #run: Run | undefined;
  readonly #working = new Set<Promise<void>>();
  readonly #builtins = new Map<string, Builtin>();
  /** How many approvals, a subagent's included, and how many subagents are being waited for. */
  readonly #waits = { approvals: 0, subagents: 0 };

  constructor(context: TurnContext, actor: Actor, log: ActorLog, handlers: CallHandlers, run?: Run) {
    this.#context = context;
    this.#actor = actor;
    this.#log = log;
    this.#handlers = handlers;
    this.#run = run;
  }

  get awaitsPerson(): boolean {
    return this.#waits.approvals > 0;
  }

  /** Runs one of the agent's own tools, or a subagent, and answers the run with its result. */
  start(call: ToolCall): void {
    this.#track(this.#call(call).then((result) => this.#answer(call.id, result)));
  }

  /** Answers a built-in call's request for permission. */
  permit(question: ToolCall, builtinId: string): void {
    this.#track(this.#permit(question, builtinId));
  }

  /** Finishes a call that another node logged, and left waiting for this approval, which is now decided. */
  async resume(approval: Approval): Promise<ToolOutput> {
    const { callId, tool, args } = approval;
    if (approval.kind === "question") return this.#finish(callId, await this.#context.gate.takeAnswer(approval));
    if (approval.state.type !== "allowed") {
      const refusal = await this.#unlessTurnEnds(approval, await this.#context.gate.refuse(approval));
      return this.#finish(callId, errorResult(refusal.output));
    }
    if (toolsOf(this.#actor.agent).some(({ name }) => name === tool))
      return this.#finish(callId, await this.#execute({ id: callId, name: tool, input: args }));
    const call: GatedCall = { callId, tool, args, kind: "builtin" };
    return this.#finish(callId, await this.#withoutRun(call, await this.#judge(call)));
  }

  follow(event: BuiltinEvent): void {
    if (event.type === "builtin-started") {
      const callId = newId("call_");
      this.#builtins.set(event.call.id, { callId, questions: 0 });
      this.#logStart({ ...event.call, id: callId });
    } else {
      this.#onBuiltinFinished(event);
    }
    this.#updateActivity();
  }

  /** Resolves once every call has a result in the log. */
  async settle(): Promise<void> {
    while (this.#working.size > 0) await Promise.all(this.#working);
    this.#actor.signal.throwIfAborted();
    for (const id of this.#builtins.keys()) this.#finishBuiltin(id, errorResult(OUTCOME_UNKNOWN));
  }

  #onBuiltinFinished({ callId: id, result, isUnanswered }: Extract<BuiltinEvent, { type: "builtin-finished" }>): void {
    const builtin = this.#builtins.get(id);
    if (!builtin) return;
    if (builtin.questions > 0) {
      // It ends only because its run does, and the verdict will decide its result.
      builtin.isUnanswered = true;
    } else if (isUnanswered) {
      this.#track(this.#finishUnanswered(id));
    } else {
      this.#finishBuiltin(id, { output: clip(textOf(result.content)), isError: result.isError });
      // Upstream gives the model this result without us.
      if (this.#run) this.#track(this.#run.checkLimits(this.#log.messages));
    }
  }

  #track(work: Promise<void>): void {
    const tracked = work.catch(this.#handlers.onFailure).finally(() => this.#working.delete(tracked));
    this.#working.add(tracked);
  }

  async #call(call: ToolCall): Promise<ToolOutput> {
    this.#logStart(call);
    await this.#log.flush();
    return this.#finish(call.id, await this.#execute(call));
  }

  async #execute({ id: callId, name, input: args }: ToolCall): Promise<ToolOutput> {
    const { services, gate, turn } = this.#context;
    const { agent, subagent, signal } = this.#actor;
    const admit = async (needsApproval: boolean): Promise<string | undefined> => {
      const ruling = await this.#judge({ callId, tool: name, args, kind: "agent", needsApproval });
      if (ruling.type === "refused") return ruling.output;
      await gate.spend(ruling);
      return undefined;
    };

    const tool = agent.tools.find((tool) => tool.name === name);
    if (tool) {
      const { id: sessionId, owner: caller, workspace } = turn.session;
      const context = {
        caller,
        sessionId,
        workspace,
        signal,
        ...provenanceOf(turn.task),
        send: services.senderFor(principalOf(turn), turn.session),
      };
      return runTool(tool, { args, context, admit, timeoutMs: tool.timeoutMs ?? agent.limits.toolTimeoutMs });
    }

    if (agent.askUser && name === askUserTool.name) {
      const problem = await askUserTool.prepare(args).then(
        () => undefined,
        (error: Error) => error.message,
      );
      const refusal = problem ?? (await admit(false));
      return refusal ? errorResult(refusal) : gate.ask(this.#asker, { callId, tool: name }, question.parse(args));
    }

    const child = agent.subagents.find((child) => child.name === name);
    if (!child) return errorResult(`There is no tool "${name}".`);
    if (typeof args.task !== "string" || !args.task) return errorResult("task must be a string.");
    const refusal = await admit(false);
    if (refusal) return errorResult(refusal);
    const onApproval = (change: 1 | -1): void => this.#count("approvals", change);
    const actor = { agent: child, subagent: subagent ? `${subagent}/${name}` : name, signal, onApproval };
    return this.#waitFor("subagents", this.#handlers.delegate(actor, args.task));
  }

  async #permit({ id, name: tool, input: args }: ToolCall, builtinId: string): Promise<void> {
    const builtin = this.#builtins.get(builtinId) ?? { callId: newId("call_"), questions: 0 };
    const isCutOff = (): boolean => Boolean(builtin.isUnanswered || this.#run?.isOver);
    builtin.questions++;
    await this.#log.flush();
    const call: GatedCall = { callId: builtin.callId, tool, args, kind: "builtin" };
    const ruling = await this.#judge(call);
    if (ruling.type === "permitted") builtin.diff ??= await this.#diffOf(call);
    if (ruling.type === "permitted" && !isCutOff()) await this.#context.gate.spend(ruling);
    builtin.questions--;
    builtin.judged = { call, ruling };
    this.#updateActivity();
    if (isCutOff()) return this.#finishUnanswered(builtinId);
    if (ruling.type === "refused") await this.#answer(id, errorResult(ruling.output));
    else await this.#answer(id, { output: "", isError: false }, ruling.leaveOut);
  }

  get #asker(): Asker {
    return { ...this.#actor, whileAsking: (wait) => this.#waitFor("approvals", wait) };
  }

  async #judge(call: GatedCall): Promise<Ruling> {
    return this.#unlessTurnEnds(call, await this.#context.gate.check(this.#asker, call));
  }

  async #unlessTurnEnds<R extends Ruling>({ callId, tool }: Pick<GatedCall, "callId" | "tool">, ruling: R): Promise<R> {
    if (ruling.type === "permitted" || !ruling.endsTurn) return ruling;
    await this.#finish(callId, errorResult(ruling.output));
    throw new TurnDenied(tool, ruling);
  }

  /** Finishes a built-in call whose run ended before it had its verdict. */
  async #finishUnanswered(builtinId: string): Promise<void> {
    const builtin = this.#builtins.get(builtinId);
    if (!builtin) return;
    this.#builtins.delete(builtinId);
    const { callId, judged } = builtin;
    await this.#finish(callId, judged ? await this.#withoutRun(judged.call, judged.ruling) : errorResult(NOT_RUN));
  }

  async #withoutRun(call: GatedCall, ruling: Ruling): Promise<Logged> {
    if (ruling.type === "refused") return errorResult(ruling.output);
    const { gate } = this.#context;
    const { agent, signal } = this.#actor;
    const standIn = ruling.approval && (await standInFor(this.#context, agent, call));
    if (!standIn) {
      gate.keep(ruling);
      return errorResult(NOT_RUN);
    }
    const diff = await this.#diffOf(call);
    await gate.spend(ruling);
    signal.throwIfAborted();
    return { ...(await runAsTool(agent.limits.toolTimeoutMs, signal, standIn)), diff };
  }

  #diffOf(call: GatedCall): Promise<string | undefined> {
    return diffOfWrite(call, this.#context.turn.session.workspace);
  }

  async #finish(callId: string, result: Logged): Promise<ToolOutput> {
    this.#actor.signal.throwIfAborted();
    this.#logFinish(callId, result);
    await this.#log.flush();
    return result;
  }

  async #answer(id: string, { output, isError }: ToolOutput, leaveOut?: Answer["leaveOut"]): Promise<void> {
    if (!this.#run || this.#run.isOver) return;
    this.#context.tokens.check();
    await this.#run.answer(new Map([[id, { content: [textPart(output)], isError, leaveOut }]]), this.#log.messages);
  }

  #logStart({ id: callId, name: tool, input: args }: ToolCall): void {
    this.#context.gate.countCall();
    this.#context.tokens.check();
    this.#log.add({ type: "tool.started", callId, tool, args });
  }

  #logFinish(callId: string, { diff, ...result }: Logged): void {
    this.finished++;
    this.#log.add({ type: "tool.finished", callId, ...result, ...(diff !== undefined && !result.isError && { diff }) });
  }

  #finishBuiltin(id: string, result: ToolOutput): void {
    const builtin = this.#builtins.get(id);
    this.#builtins.delete(id);
    if (builtin) this.#logFinish(builtin.callId, { ...result, diff: builtin.diff });
  }

  #waitFor<T>(kind: "approvals" | "subagents", wait: Promise<T>): Promise<T> {
    this.#count(kind, 1);
    return wait.finally(() => this.#count(kind, -1));
  }

  #count(kind: "approvals" | "subagents", change: 1 | -1): void {
    this.#waits[kind] += change;
    if (kind === "approvals") this.#actor.onApproval?.(change);
    this.#updateActivity();
  }

  /** A built-in tool would be cut off with its run, so the run keeps its slot while one is at work. */
  #updateActivity(): void {
    if (!this.#run) return;
    const { approvals, subagents } = this.#waits;
    const isBusy = approvals + subagents === 0 || [...this.#builtins.values()].some(({ questions }) => questions === 0);
    this.#run.activity = isBusy ? "working" : approvals > 0 ? "parked" : "delegating";
  }
}

/** The agent's own tools, and one for each of its subagents. */
export function toolsOf({ tools, subagents, askUser }: Agent): Tool[] {
  const task = { type: "string", description: "All that it needs to know: it cannot see this conversation." };
  return [
    ...[...tools, ...(askUser ? [askUserTool] : [])].map(({ name, description, inputSchema }) => ({
      name,
      description,
      inputSchema,
    })),
    ...subagents.map(({ name, description }) => ({
      name,
      description: `Hands a task to the subagent ${name}, and returns its answer. ${description}`.trim(),
      inputSchema: { type: "object", properties: { task }, required: ["task"] },
    })),
  ];
}

function errorResult(output: string): ToolOutput {
  return { output, isError: true };
}

/** Keeps the end too, where a command says how it went. */
function clip(output: string): string {
  const extra = output.length - MAX_LOGGED_OUTPUT;
  if (extra <= 0) return output;
  const [start, end] = [output.slice(0, MAX_LOGGED_OUTPUT / 2), output.slice(-MAX_LOGGED_OUTPUT / 2)];
  return `${start}\n[${extra} characters are not in the log]\n${end}`.toWellFormed();
}
