import type { Checkpoint, Resume } from "../../core/backend.ts";
import { CaretgateError, logIfBug } from "../../core/error.ts";
import { newId } from "../../core/ids.ts";
import type { NewEvent } from "../../core/session.ts";
import { type Message, type Tool, type ToolCall, textOf as textOfParts, textPart } from "../../core/transcript.ts";
import { TurnDriver, type TurnEnding, type TurnEvent } from "../../core/turn/driver.ts";
import { estimateMessages, estimatePrompt } from "../../core/usage.ts";
import { enforce } from "../../policy/enforce.ts";
import { checkBudget } from "../../runs/breakers.ts";
import type { UsageRecorder } from "../../runs/usage-recorder.ts";
import type { Agent } from "../definitions/agent.ts";
import type { Services } from "../services.ts";
import { textOf } from "../sessions/history.ts";
import type { TakenTurn } from "../sessions/journal.ts";
import type { EventWriter } from "./event-writer.ts";
import type { Actor, ToolGate } from "./gate.ts";
import { runTool, type ToolOutput } from "./run-tool.ts";

/** What an agent and its subagents share during one turn. */
export interface TurnContext {
  readonly services: Services;
  readonly turn: TakenTurn;
  readonly gate: ToolGate;
  readonly writer: EventWriter;
  readonly recorder: UsageRecorder;
}

export interface Opening {
  readonly messages: readonly Message[];
  readonly from?: { readonly resume: Resume; readonly tokens: number } | undefined;
}

export interface Answer {
  readonly text: string;
  readonly checkpoint: Checkpoint | undefined;
  readonly tokens: number;
}

const MAX_LOGGED_OUTPUT = 100_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** One upstream run of an agent or subagent, with everything that it does gated and recorded. */
export class Conversation {
  readonly #stage: TurnContext;
  readonly #actor: Actor;
  readonly #over = new AbortController();
  /** What it has said, and where tool calls came between. */
  readonly #said: NewEvent[] = [];
  /** Our id for each of upstream's built-in calls. Upstream's own are not unique across runs. */
  readonly #builtinIds = new Map<string, string>();

  constructor(stage: TurnContext, { agent, subagent, signal }: Actor) {
    this.#stage = stage;
    this.#actor = { agent, subagent, signal: AbortSignal.any([signal, this.#over.signal]) };
  }

  /** Rejects with a `CaretgateError`, or with the reason of the actor's signal. */
  async run(opening: Opening): Promise<Answer> {
    const { services, gate, writer, recorder } = this.#stage;
    const { agent, subagent, signal } = this.#actor;
    const turn = await this.#start(opening);
    services.runs.set(turn, gate.scene.caller);
    const cancel = (): void => turn.cancel();
    signal.addEventListener("abort", cancel);
    try {
      // Ending the turn this way still bills it.
      await this.#follow(turn).catch((caught: unknown) => this.#over.abort(caught));
      const ending: TurnEnding = await turn.ended;
      const tokens = turn.meter.context;
      if (ending.type !== "failed" || ending.heard) {
        const bill = turn.bills.cut(turn.meter.read());
        recorder.charge(bill);
        writer.add({ type: "usage", subagent, usage: bill.usage, estimated: bill.estimated });
      }
      signal.throwIfAborted();
      if (ending.type === "failed") throw ending.error;
      if (ending.type === "cancelled") throw new CaretgateError("unavailable", "The run was cancelled upstream.");

      const text = textOf(this.#said, subagent);
      if (agent.policy.holdsResponses) {
        await enforce(agent.policy.onResponse(text, gate.scene), "The response");
        if (text) writer.add({ type: "text", subagent, text });
      }
      return { text, tokens, checkpoint: ending.checkpoint };
    } finally {
      this.#over.abort(new Error("The turn has ended."));
      signal.removeEventListener("abort", cancel);
      services.runs.delete(turn);
    }
  }

  /** Runs one of the agent's own tools, or a subagent. The call is in the log before it runs, and its result after. */
  async call({ id: callId, name: tool, input: args }: ToolCall): Promise<ToolOutput> {
    const { writer, gate } = this.#stage;
    const { subagent, signal } = this.#actor;
    gate.countCall();
    this.#noteCall({ type: "tool.started", subagent, callId, tool, args });
    await writer.flush();
    const result = await this.#execute({ id: callId, name: tool, input: args });
    signal.throwIfAborted();
    await writer.write({ type: "tool.finished", subagent, callId, ...result });
    return result;
  }

  async #start({ messages, from }: Opening): Promise<TurnDriver> {
    const { services, gate, turn, recorder } = this.#stage;
    const { team, sinks, stallMs } = services;
    const { backend, catalog, breakers } = await team.accountOf(gate.scene.caller);
    const { agent, subagent, signal } = this.#actor;
    const system = agent.instructions;
    const choice = await catalog.choose(agent.model);
    if (!subagent) recorder.model = choice.model.id;
    await checkBudget(breakers, sinks.ledger, gate.scene.caller);
    await enforce(agent.policy.beforeModel({ model: choice.model.id, system, messages }, gate.scene), "The message");
    signal.throwIfAborted();

    const tools = toolsOf(agent);
    const { approvalTimeoutMs, toolTimeoutMs } = agent.limits;
    const longestTool = Math.max(toolTimeoutMs, ...agent.tools.map(({ timeoutMs }) => timeoutMs ?? 0));
    const own = { path: turn.session.workspace, sandbox: agent.sandbox, mcpServers: agent.mcpServers };
    return new TurnDriver(
      backend,
      { system, messages, tools, choice, resume: from?.resume, workspace: backend.gatesBuiltins ? own : undefined },
      {
        // Tools and approvals have deadlines of their own, which the model is told of. This one is behind them.
        timing: { stallMs, parkMs: Math.min(approvalTimeoutMs + longestTool + stallMs, LONGEST_TIMER_MS) },
        window: catalog.windowOf(choice),
        promptTokens: from ? from.tokens + estimateMessages(messages) : estimatePrompt({ system, messages }, tools),
        unbatched: true,
      },
    );
  }

  async #follow(turn: TurnDriver): Promise<void> {
    for await (const event of turn.events) this.#handle(turn, event);
  }

  #handle(turn: TurnDriver, event: TurnEvent): void {
    const { writer, recorder, gate } = this.#stage;
    const { agent, subagent, signal } = this.#actor;
    const answer = (id: string, work: Promise<ToolOutput>): void => {
      work.then(
        ({ output, isError }) => signal.aborted || turn.answer(id, { content: [textPart(output)], isError }),
        (caught: unknown) => this.#over.abort(caught),
      );
    };
    switch (event.type) {
      case "text":
      case "reasoning":
        recorder.noteOutput();
        if (event.type === "text") this.#said.push({ ...event, subagent });
        if (!agent.policy.holdsResponses) writer.add({ ...event, subagent });
        break;
      case "calls":
        for (const call of event.calls) answer(call.id, this.call(call));
        break;
      case "permission":
        answer(event.call.id, this.#permit(event.call, event.builtinId));
        break;
      case "builtin-started": {
        const { id, name: tool, input: args } = event.call;
        gate.countCall();
        this.#noteCall({ type: "tool.started", subagent, callId: this.#idOf(id), tool, args });
        break;
      }
      case "builtin-finished": {
        const { content, isError } = event.result;
        const output = clip(textOfParts(content));
        writer.add({ type: "tool.finished", subagent, callId: this.#idOf(event.callId), output, isError });
        break;
      }
    }
  }

  async #permit({ name: tool, input: args }: ToolCall, builtinId: string): Promise<ToolOutput> {
    const { writer, gate } = this.#stage;
    await writer.flush();
    const denial = await gate.check(this.#actor, { callId: this.#idOf(builtinId), tool, args, kind: "builtin" });
    return { output: denial ?? "", isError: denial !== undefined };
  }

  async #execute({ id: callId, name, input: args }: ToolCall): Promise<ToolOutput> {
    const { services, gate, turn } = this.#stage;
    const { agent, subagent, signal } = this.#actor;
    const admit = (needsApproval: boolean): Promise<string | undefined> =>
      gate.check(this.#actor, { callId, tool: name, args, kind: "agent", needsApproval });

    const tool = agent.tools.find((tool) => tool.name === name);
    if (tool) {
      const { id: sessionId, owner: caller, workspace } = turn.session;
      const context = { caller, sessionId, workspace, signal, send: services.senderFor(caller) };
      return runTool(tool, { args, context, admit, timeoutMs: tool.timeoutMs ?? agent.limits.toolTimeoutMs });
    }

    const child = agent.subagents.find((child) => child.name === name);
    if (!child) return { output: `There is no tool "${name}".`, isError: true };
    if (typeof args.task !== "string" || !args.task) return { output: "task must be a string.", isError: true };
    const denial = await admit(false);
    if (denial) return { output: denial, isError: true };
    const actor = { agent: child, subagent: subagent ? `${subagent}/${name}` : name, signal };
    try {
      const messages: Message[] = [{ role: "user", content: [textPart(args.task)] }];
      return { output: (await new Conversation(this.#stage, actor).run({ messages })).text, isError: false };
    } catch (caught) {
      if (!(caught instanceof CaretgateError) || caught.code === "breaker") throw caught;
      // An approval outlasts the run that asked for it only if the whole turn waits for it.
      const approvals = await services.journal.unspentApprovals(turn);
      if (approvals.some((approval) => `${approval.subagent}/`.startsWith(`${actor.subagent}/`))) throw caught;
      logIfBug(services.log, caught, `the subagent ${actor.subagent} met an unexpected failure`);
      return { output: `The subagent failed: ${caught.message}`, isError: true };
    }
  }

  #noteCall(started: NewEvent): void {
    this.#stage.recorder.noteOutput();
    this.#said.push(started);
    this.#stage.writer.add(started);
  }

  #idOf(builtinId: string): string {
    const id = this.#builtinIds.get(builtinId) ?? newId("call_");
    this.#builtinIds.set(builtinId, id);
    return id;
  }
}

function toolsOf({ tools, subagents }: Agent): Tool[] {
  const task = { type: "string", description: "All that it needs to know: it cannot see this conversation." };
  return [
    ...tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema })),
    ...subagents.map(({ name, description }) => ({
      name,
      description: `Hands a task to the subagent ${name}, and returns its answer. ${description}`.trim(),
      inputSchema: { type: "object", properties: { task }, required: ["task"] },
    })),
  ];
}

function clip(output: string): string {
  const extra = output.length - MAX_LOGGED_OUTPUT;
  return extra > 0 ? `${output.slice(0, MAX_LOGGED_OUTPUT)}\n[${extra} more characters are not in the log]` : output;
}
