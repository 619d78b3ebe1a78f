import { randomUUID } from "node:crypto";
import type {
  AgentOptions,
  Run as AgentRun,
  InteractionUpdate,
  SDKAgent,
  SDKCustomTool,
  SDKCustomToolResult,
} from "@cursor/sdk";
import { Channel } from "../../core/async/channel.ts";
import type { Answer, Ending, Run, RunEvent, RunRequest } from "../../core/backend.ts";
import { CaretgateError } from "../../core/error.ts";
import { type ImagePart, imageData, type Message, type ToolCall, textPart } from "../../core/transcript.ts";
import { toSettings } from "../cursor/catalog.ts";
import { cursorError, type Failure } from "../cursor/errors.ts";
import { historyAsPrompt, type Prompt } from "../cursor/history.ts";
import { explainRejection, oversized } from "../cursor/limits.ts";
import { type ToolNamer, toolNamer } from "../cursor/tools.ts";
import { AgentState, lacksInstructions } from "./agent-state.ts";
import { ABANDONED, type AgentSetup, type Question, type RunLink, type ToolEnvironment } from "./environment.ts";
import { isRemembered, neverBegan, readFailure } from "./failure.ts";
import { HiddenSearches } from "./hidden-searches.ts";
import type { Runtime } from "./runtime.ts";
import { toEvent } from "./updates.ts";

const CANCELLED: Ending = { type: "cancelled" };

/** One run, on an agent of its own. */
export class SdkRun implements Run {
  readonly events = new Channel<RunEvent>();
  /** Settles after the ending, once nothing of the run is left in memory or on disk. */
  readonly released: Promise<unknown>;
  readonly #runtime: Runtime;
  readonly #request: RunRequest;
  readonly #nameOf: ToolNamer;
  readonly #environment: ToolEnvironment;
  readonly #waiting = new Map<string, (result: Answer) => void>();
  readonly #removals: Promise<void>[] = [];
  readonly #searches: HiddenSearches | undefined;
  #agentState: AgentState | undefined;
  #upstream: AgentRun | undefined;
  /** Upstream has sent an update of any kind. */
  #heard = false;
  /** Upstream has sent text, reasoning or a call. */
  #answered = false;
  #turnEnded = false;

  constructor(runtime: Runtime, request: RunRequest, environmentFor: (run: RunLink) => ToolEnvironment) {
    this.#runtime = runtime;
    this.#request = request;
    this.#nameOf = toolNamer(request.tools);
    if (request.webSearch && request.tools.length === 0 && !request.workspace) this.#searches = new HiddenSearches();
    this.#environment = environmentFor({
      emit: (event) => this.events.push(event),
      ask: (question) => this.#ask(question),
      steer: (text) => void this.#upstream?.steer?.(text).catch(() => {}),
      fail: (error) => this.#stop({ type: "failed", error, accepted: true }),
    });
    this.released = this.#run()
      .catch((error: unknown): Ending => ({ type: "failed", error: CaretgateError.from(error), accepted: this.#heard }))
      .then((ending) => {
        this.events.close(ending);
        this.#abandonCalls();
        return Promise.all(this.#removals);
      });
  }

  answer(callId: string, result: Answer): void {
    const settle = this.#waiting.get(callId);
    if (!settle || this.events.closed) return;
    this.#agentState?.advance();
    settle(result);
    this.#waiting.delete(callId);
  }

  cancel(): void {
    this.#stop(CANCELLED);
  }

  #stop(ending: Ending): void {
    if (this.events.closed) return;
    this.events.close(ending);
    void this.#abort();
  }

  /** Is told of a stream that has ended. If it is this run's, the SDK reports why once no call is waiting. */
  onStreamEnd(requestId: string): void {
    if (this.#upstream?.requestId === requestId) this.#abandonCalls();
  }

  /** Cancels the stream and then the open calls. In the other order, their results would cue another model call. */
  async #abort(): Promise<void> {
    await this.#upstream?.cancel().catch(() => {});
    this.#abandonCalls();
  }

  #abandonCalls(): void {
    for (const settle of this.#waiting.values()) settle(ABANDONED);
    this.#waiting.clear();
  }

  async #run(): Promise<Ending> {
    const { messages, resume, replacesSystem, conversationId } = this.#request;
    const { lead } = this.#environment;
    const leads = lead !== undefined && !replacesSystem && (!resume || lacksInstructions(resume));
    const leading: Message[] = leads ? [{ role: "system", content: [textPart(lead)] }] : [];
    const prompt = historyAsPrompt([...leading, ...messages], this.#nameOf);
    const tooLarge = oversized(prompt.text) ?? oversized(this.#systemPrompt ?? "");
    if (tooLarge) throw tooLarge;

    const agentId = await this.#runtime.claimAgentId(conversationId, this);
    const ending = await this.#attempt(prompt, agentId);
    // What the SDK had cached may be out of date: the access token, or the list of models. It has dropped it by now.
    if (ending.type !== "failed" || this.#answered || this.events.closed) return ending;
    const { code } = ending.error;
    const stale = code === "unauthenticated" || (code === "model_not_found" && !ending.accepted);
    return stale ? this.#attempt(prompt, agentId) : ending;
  }

  /** The SDK does not keep this with the agent, so it goes with every run. */
  get #systemPrompt(): string | undefined {
    return this.#request.replacesSystem ? this.#environment.lead : undefined;
  }

  async #attempt(prompt: Prompt, agentId: string): Promise<Ending> {
    const runtime = this.#runtime;
    const { resume } = this.#request;
    const agentState = new AgentState(agentId, resume, (event) => this.events.push(event));
    const setup = await this.#environment.enter(agentId);

    let agent: SDKAgent | undefined;
    this.#agentState = agentState;
    this.#upstream = undefined;
    runtime.agentStates.set(agentId, agentState);
    try {
      if (resume) await agentState.fork(resume.state, setup.cwd);
      const options = this.#agentOptions(setup);
      agent = await (resume ? setup.sdk.resumeAgent(agentId, options) : setup.sdk.createAgent({ ...options, agentId }));
      if (this.events.closed) return CANCELLED;
      runtime.scratch.receiveTranscripts();
      this.#upstream = await agent.send(
        { text: prompt.text, images: prompt.images.map(toImage) },
        // An asynchronous handler would let calls overtake the text before them.
        { onDelta: ({ update }) => this.#onUpdate(update) },
      );
      runtime.restoreTls();
      if (this.events.closed) await this.#abort();
      // This also waits for the SDK's last write to the transcript, even after a cancel.
      const { status, error } = await this.#upstream.wait();
      if (status === "cancelled") return CANCELLED;
      // However the stream stops after the end of the turn, the answer is whole. A server may reset a stream that it
      // has finished, and a busy Node then reports a premature close.
      if (status === "finished" || this.#turnEnded) {
        await this.#environment.beforeEnd?.();
        return { type: "completed", checkpoint: agentState.checkpoint(this.#request.replacesSystem) };
      }
      throw error ?? new Error("The run failed without a reason.");
    } catch (error) {
      if (error instanceof CaretgateError) throw error;
      const failure = readFailure(error);
      const heard = this.#heard || agentState.grew;
      if (!heard && isRemembered(failure)) await setup.retire();
      const accepted = heard || (this.#upstream !== undefined && !neverBegan(failure));
      return { type: "failed", error: this.#explain(failure, agentState, prompt), accepted };
    } finally {
      agent?.close();
      setup.leave?.();
      runtime.agentStates.delete(agentId);
      this.#removals.push(runtime.scratch.removeTranscript(agentId));
    }
  }

  #agentOptions({ options }: AgentSetup): AgentOptions {
    const { tools, choice } = this.#request;
    const customTools = tools.map(({ name, description, inputSchema }): [string, SDKCustomTool] => [
      this.#nameOf(name),
      {
        description,
        inputSchema: inputSchema as SDKCustomTool["inputSchema"],
        execute: (input, { toolCallId }) => this.#onCall({ id: toolCallId ?? randomUUID(), name, input }),
      },
    ]);
    return {
      ...options,
      systemPrompt: this.#systemPrompt,
      model: { id: choice.model.id, params: toSettings(choice.parameters) },
      local: { ...options.local, customTools: Object.fromEntries(customTools) },
    };
  }

  #onUpdate(update: InteractionUpdate): void {
    this.#heard = true;
    if (update.type === "tool-call-started") this.#answered = true;
    if (update.type === "turn-ended") this.#turnEnded = true;
    if (update.type === "tool-call-started" || update.type === "tool-call-completed")
      this.#environment.onToolUpdate(update);
    if (update.type === "model-call-completed" || update.type === "turn-ended") this.#environment.onStepEnd?.();
    if (this.#searches?.precede(update)) {
      this.#answered = true;
      this.events.push({ type: "search" });
    }
    const event = toEvent(update);
    if (!event) return;
    if (event.type === "text" || event.type === "reasoning") this.#answered = true;
    if (event.type === "text") this.#agentState?.advance();
    this.events.push(event);
  }

  async #onCall(call: ToolCall): Promise<SDKCustomToolResult> {
    const { content, isError } = await this.#ask({ type: "call", call });
    return {
      content: content.map((part) => (part.type === "text" ? part : { type: "image", ...toImage(part) })),
      isError,
    };
  }

  async #ask(question: Question): Promise<Answer> {
    this.#heard = true;
    this.#answered = true;
    if (this.events.closed) return ABANDONED;
    // The SDK queues updates but not calls. This lets the text that came before the call out first.
    setImmediate(() => this.events.push(question));
    return new Promise((resolve) => this.#waiting.set(question.call.id, resolve));
  }

  #explain(failure: Failure, agentState: AgentState, { text }: Prompt): CaretgateError {
    const error = cursorError(failure, this.#runtime.apiKey);
    if (this.#answered) return error;
    const { earlierTokens, lacksBlobs } = agentState;
    return explainRejection({ error, failure, request: this.#request, text, earlierTokens, lacksBlobs });
  }
}

function toImage(part: ImagePart): { data: string; mimeType: string } {
  const { base64, mediaType } = imageData(part);
  return { data: base64, mimeType: mediaType };
}
