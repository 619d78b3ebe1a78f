import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { Code, ConnectError } from "@connectrpc/connect";
import { codeFromString } from "@connectrpc/connect/protocol-connect";
import { addUsage, estimateText, NO_USAGE, type Usage } from "../core/usage.ts";
import type { AgentRunRequest } from "../wire/gen/agent/v1/service_pb.ts";
import { type BuiltinArgs, type BuiltinKind, builtin, type Display, outcomeOf } from "./builtins.ts";
import type { CatalogModel } from "./catalog.ts";
import { detailedError } from "./faults.ts";
import { ignorable, RunOver } from "./link.ts";
import { callResult, displayedResult, saveLongListing } from "./mcp.ts";
import { callText } from "./model-context.ts";
import { ModelInput } from "./model-input.ts";
import { ask, askToSearch, type QueryKind } from "./queries.ts";
import { searchEnding } from "./search.ts";
import type {
  Call,
  CallRequest,
  CallResult,
  FailureDetails,
  Outcome,
  Page,
  RunState,
  SearchOptions,
  StepOptions,
  StepUsage,
} from "./types.ts";

/** Plays the model for one run. Returning ends the turn properly. */
export type Script = (run: SimulatedRun) => unknown;

/** One model call, with estimates of what it read and wrote. */
interface Step {
  readonly id: string;
  readonly input: number;
  output: number;
  reasoning: number;
}

/** One run, as its script drives it. Once the run is over every action rejects, which quietly ends the script. */
export class SimulatedRun extends ModelInput {
  /** What each model call reports from now on, in place of an estimate. */
  usage: StepUsage | undefined;
  /** Turn it off to send no `model_call_completed`. */
  reportsStepUsage = true;
  /** What the run cost. It goes with the end of the turn and, from whenever it is set, to whoever asks for usage. */
  cost: { readonly rawCostCents: number; readonly chargedCents: number } | undefined;
  /** Turn it on to send the checkpoint after `turn_ended`. */
  checkpointTrails = false;
  /** Breaks the stream off after the end of the turn, instead of closing it. */
  endsWithReset = false;
  /** What the script threw, such as a failed assertion. */
  error: unknown;

  #step: Step | undefined;
  #thinkingSince: number | undefined;
  #latest: Usage | undefined;
  #total = NO_USAGE;

  get state(): RunState {
    return this.link.state;
  }

  /** The error that the stream ended with. */
  get failure(): ConnectError | undefined {
    return this.link.failure;
  }

  /** Resolves when the run is over, however it ends. */
  get closed(): Promise<void> {
    return this.link.closed;
  }

  get signal(): AbortSignal {
    return this.link.signal;
  }

  /** Takes a run from its request to its end. Never rejects. */
  static async play(
    run: SimulatedRun,
    request: AgentRunRequest,
    catalog: readonly CatalogModel[],
    script: Script,
  ): Promise<void> {
    run.reportsStepUsage = request.wantsModelCallUsage;
    try {
      await run.gather(request, catalog);
    } catch (caught) {
      return run.link.end("failed", ConnectError.from(caught, Code.Internal));
    }
    try {
      await script(run);
      await run.#finish();
    } catch (caught) {
      if (caught instanceof RunOver || (caught instanceof Error && caught.cause instanceof RunOver)) return;
      run.error = caught;
      run.link.end("failed", new ConnectError(`The simulator's script failed: ${caught}`, Code.Internal));
    }
  }

  /** Sends one delta. Awaiting is optional, and holds the script back while the client is behind. */
  text(text: string): Promise<void> {
    this.#endThinking().output += estimateText(text);
    if (this.state === "open") this.modelContext.addText(text);
    return this.link.update({ case: "textDelta", value: { text } });
  }

  think(text: string): Promise<void> {
    this.#openStep().reasoning += estimateText(text);
    this.#thinkingSince ??= Date.now();
    return this.link.update({ case: "thinkingDelta", value: { text } });
  }

  /** One whole step: the calls, their count, a wait for every result, and the step's usage. */
  call(calls: readonly CallRequest[], options: StepOptions = {}): Promise<CallResult[]> {
    const { count = calls.length, countFirst = false, usage } = options;
    if (count !== "none" && countFirst) this.listCalls(count);
    const pending = calls.map((call) => this.startCall(call));
    if (count !== "none" && !countFirst) this.listCalls(count);
    return ignorable(Promise.all(pending).then((results) => this.endStep(usage).then(() => results)));
  }

  /** Sends one call at once, and neither counts it nor ends the step. */
  startCall({ name, args = {}, id = newCallId() }: CallRequest): Promise<CallResult> {
    return ignorable(this.#callTool({ id, name, args }));
  }

  listCalls(callCount: number): Promise<void> {
    this.#endThinking();
    return this.link.update({ case: "toolRequestsListed", value: { callCount } });
  }

  endStep(usage: StepUsage | undefined = this.usage): Promise<void> {
    const { id, input, output, reasoning } = this.#endThinking();
    this.#step = undefined;
    this.#latest = { ...NO_USAGE, ...(usage ?? { input, output: output + reasoning, reasoning }) };
    this.#total = addUsage(this.#total, this.#latest);
    if (!this.reportsStepUsage) return ignorable(this.#whileOpen());
    return this.link.update({ case: "modelCallCompleted", value: { modelCallId: id, ...onWire(this.#latest) } });
  }

  /**
   * A step in which the model reads the tool catalogue. It is counted as a call, but no call reaches the client. A long
   * listing is saved to a file, which the model reads in a second step if the run allows that. Gives what it learned.
   */
  async lookup(): Promise<string> {
    const id = newCallId();
    this.#display("toolCallStarted", id, { case: "getMcpTools", value: { args: {} } });
    this.listCalls(1);
    await this.link.exec({ case: "mcpState", value: {} });
    const listing = JSON.stringify(this.tools, null, 2);
    const path = await saveLongListing(this.link, listing, this.folders.project, id);
    const success = { text: path ? `The listing is in ${path}` : listing };
    this.#display("toolCallCompleted", id, { case: "getMcpTools", value: { args: {}, result: { success } } });
    await this.endStep();
    if (!path || !this.#allows("read_tool_call")) return success.text;
    const { text } = await this.builtin("read", { path });
    await this.endStep();
    return text;
  }

  /** One whole step, in which the model searches the web and finds `pages`. A run that was not offered search makes none. */
  async search(query: string, pages: readonly Page[] = [], options: SearchOptions = {}): Promise<Outcome> {
    if (!this.#allows("web_search_tool_call")) return { refused: true, text: "There is no search tool." };
    const call = { id: newCallId(), name: "webSearch", args: { query } };
    const args = { searchTerm: query, toolCallId: call.id };
    this.#record(call);
    this.#display("toolCallStarted", call.id, { case: "webSearch", value: { args } });
    this.listCalls(1);
    const { result, outcome } = searchEnding(await askToSearch(this.link, args), pages, options);
    this.modelContext.addResult(call, { text: outcome.text, images: [], isError: outcome.refused });
    this.#display("toolCallCompleted", call.id, { case: "webSearch", value: { args, result: { result } } });
    await this.endStep();
    return outcome;
  }

  /** Asks for one of Cursor's own tools, even if the client did not allow it. Neither counts it nor ends the step. */
  async builtin(kind: BuiltinKind, args: BuiltinArgs = {}): Promise<Outcome> {
    this.signal.throwIfAborted();
    const call = { id: newCallId(), name: kind, args };
    const { exec, display } = builtin(kind, args, call.id);
    this.#record(call);
    if (display) this.#display("toolCallStarted", call.id, display());
    const reply = await this.link.exec(exec);
    const outcome = outcomeOf(reply, this.folders.terminals);
    this.modelContext.addResult(call, { text: outcome.text, images: [], isError: outcome.refused });
    if (display) this.#display("toolCallCompleted", call.id, display({ ...outcome, replies: reply.results }));
    return outcome;
  }

  /** Waits for the answer, as the service does. Cursor's SDK never answers an `unknown` query. */
  query(kind: QueryKind): Promise<Outcome> {
    return ask(this.link, kind);
  }

  unknownUpdate(): Promise<void> {
    return this.link.update({ case: undefined });
  }

  /** Shows that the model is at work, without any output. */
  progress(): Promise<void> {
    return this.link.update({ case: "tokenDelta", value: { tokens: 1 } });
  }

  /** Sends a checkpoint in mid-turn. */
  async checkpoint(): Promise<void> {
    const used = this.#latest ? this.#latest.input + this.#latest.output : this.tokens;
    await this.link.send({ case: "checkpoint", value: await this.modelContext.save(used, this.window) });
  }

  /** The sum of the steps that have ended. */
  get total(): Usage {
    return this.#total;
  }

  delay(ms: number): Promise<void> {
    return setTimeout(ms, undefined, { signal: this.signal });
  }

  /** Sends only heartbeats, until the client goes. */
  async stall(): Promise<never> {
    await this.closed;
    throw this.signal.reason;
  }

  /** Ends the stream with an error. `code` is a Connect code's name, such as `resource_exhausted`. */
  fail(code: string, message: string, details?: FailureDetails): never {
    const known = codeFromString(code);
    if (known === undefined) throw new TypeError(`"${code}" is not the name of a Connect code.`);
    this.link.end("failed", detailedError(known, message, details));
    throw this.signal.reason;
  }

  /** Resets the stream, or on HTTP/1.1 its connection. */
  reset(): never {
    this.link.end("failed", "reset");
    throw this.signal.reason;
  }

  /** Closes the stream as if all were well, but without ending the turn. */
  drop(): never {
    this.link.end("failed", "close");
    throw this.signal.reason;
  }

  async #finish(): Promise<void> {
    this.steerable = false;
    if (this.#step || !this.#latest) this.endStep();
    if (!this.checkpointTrails) await this.checkpoint();
    this.link.update({ case: "turnEnded", value: { ...onWire(this.#total), cost: this.cost } });
    if (this.checkpointTrails) await this.checkpoint();
    this.link.end("finished", this.endsWithReset ? "reset" : "close");
  }

  async #callTool(call: Call): Promise<CallResult> {
    this.signal.throwIfAborted();
    const args = this.clientTools.argsOf(call);
    this.#record(call);
    this.#display("toolCallStarted", call.id, { case: "mcp", value: { args } });
    const displayed = displayedResult(await this.link.exec({ case: "mcp", value: args }));
    const result = callResult(displayed);
    this.modelContext.addResult(call, result);
    this.#display("toolCallCompleted", call.id, { case: "mcp", value: { args, result: displayed } });
    return result;
  }

  async #whileOpen(): Promise<void> {
    this.signal.throwIfAborted();
  }

  #allows(tool: string): boolean {
    return this.headers["x-cursor-agent-allowed-tools"]?.split(",").includes(tool) ?? true;
  }

  #record(call: Call): void {
    this.#endThinking().output += estimateText(callText(call));
    this.modelContext.addCall(call);
  }

  #display(update: "toolCallStarted" | "toolCallCompleted", callId: string, tool: Display): void {
    const step = update === "toolCallStarted" ? this.#endThinking() : this.#step;
    this.link.update({ case: update, value: { callId, toolCall: { tool }, modelCallId: step?.id } });
  }

  /** Ends the model's thinking, if it was thinking, and gives the current step. */
  #endThinking(): Step {
    if (this.#thinkingSince !== undefined) {
      this.link.update({ case: "thinkingCompleted", value: { durationMs: Date.now() - this.#thinkingSince } });
      this.#thinkingSince = undefined;
    }
    return this.#openStep();
  }

  #openStep(): Step {
    this.#step ??= { id: randomUUID(), input: this.tokens, output: 0, reasoning: 0 };
    return this.#step;
  }
}

function newCallId(): string {
  return `tool_${randomUUID()}`;
}

function onWire({ input, output, cacheRead, cacheWrite, reasoning }: Usage): Record<keyof Usage, bigint> {
  return {
    input: BigInt(input),
    output: BigInt(output),
    cacheRead: BigInt(cacheRead),
    cacheWrite: BigInt(cacheWrite),
    reasoning: BigInt(reasoning),
  };
}
