import { randomUUID } from "node:crypto";
import type {
  AgentOptions,
  Run as AgentRun,
  InteractionUpdate,
  SDKAgent,
  SDKCustomTool,
  SDKCustomToolResult,
} from "@cursor/sdk";
import type { Ending, Run, RunEvent, RunRequest } from "../../core/backend.ts";
import { Channel } from "../../core/channel.ts";
import { CaretgateError } from "../../core/error.ts";
import {
  type ImagePart,
  imageData,
  type Message,
  type ToolCall,
  type ToolResult,
  textPart,
} from "../../core/transcript.ts";
import { parametersFor } from "../cursor/catalog.ts";
import { cursorError, type Failure } from "../cursor/errors.ts";
import { historyAsPrompt, type Prompt } from "../cursor/history.ts";
import { explainRejection, oversized } from "../cursor/limits.ts";
import { refusalText, type ToolNamer, toolNamer } from "../cursor/tools.ts";
import { Conversation } from "./conversation.ts";
import { isRemembered, neverBegan, readFailure } from "./failure.ts";
import type { Platform, Runtime } from "./runtime.ts";
import { ruleFiles, virtualTree } from "./tree.ts";
import { toEvent } from "./updates.ts";

const CANCELLED: Ending = { type: "cancelled" };
const ABANDONED: SDKCustomToolResult = { content: [{ type: "text", text: "The run has ended." }], isError: true };

/** One run, on an agent of its own. */
export class SdkRun implements Run {
  readonly events = new Channel<RunEvent>();
  /** Settles after the ending, once nothing of the run is left in memory or on disk. */
  readonly released: Promise<unknown>;
  readonly #runtime: Runtime;
  readonly #request: RunRequest;
  readonly #nameOf: ToolNamer;
  readonly #refusal: string;
  readonly #waiting = new Map<string, (result: SDKCustomToolResult) => void>();
  readonly #refused = new Set<string>();
  readonly #removals: Promise<void>[] = [];
  #conversation: Conversation | undefined;
  #upstream: AgentRun | undefined;
  /** Upstream has sent an update of any kind. */
  #heard = false;
  /** Upstream has sent text, reasoning or a call. */
  #answered = false;

  constructor(runtime: Runtime, request: RunRequest) {
    this.#runtime = runtime;
    this.#request = request;
    this.#nameOf = toolNamer(request.tools);
    this.#refusal = refusalText(request.tools.map(({ name }) => this.#nameOf(name)));
    this.released = this.#run()
      .catch((error: unknown): Ending => ({ type: "failed", error: CaretgateError.from(error), accepted: this.#heard }))
      .then((ending) => {
        this.events.close(ending);
        this.#abandonCalls();
        return Promise.all(this.#removals);
      });
  }

  answer(callId: string, { content, isError }: ToolResult): void {
    const settle = this.#waiting.get(callId);
    if (!settle || this.events.closed) return;
    this.#conversation?.advance();
    settle({
      content: content.map((part) => (part.type === "text" ? part : { type: "image", ...toImage(part) })),
      isError,
    });
    this.#waiting.delete(callId);
  }

  cancel(): void {
    if (this.events.closed) return;
    this.events.close(CANCELLED);
    void this.#abort();
  }

  /** The stream goes first, or upstream would take the abandoned calls' results as a cue for another model call. */
  async #abort(): Promise<void> {
    await this.#upstream?.cancel().catch(() => {});
    this.#abandonCalls();
  }

  #abandonCalls(): void {
    for (const settle of this.#waiting.values()) settle(ABANDONED);
    this.#waiting.clear();
  }

  async #run(): Promise<Ending> {
    const { system, messages, resume } = this.#request;
    const rules = ruleFiles(system);
    // A system prompt that no rule can carry leads the history, and so is part of any checkpoint.
    const lead: Message[] = rules || resume ? [] : [{ role: "system", content: [textPart(system)] }];
    const prompt = historyAsPrompt([...lead, ...messages], this.#nameOf);
    const tooLarge = oversized(prompt.text);
    if (tooLarge) throw tooLarge;

    const ending = await this.#attempt(prompt, rules);
    // What the SDK had cached may be out of date: the access token, or the list of models. It has dropped it by now.
    const stale =
      ending.type === "failed" &&
      !ending.accepted &&
      ["unauthenticated", "model_not_found"].includes(ending.error.code);
    return stale ? this.#attempt(prompt, rules) : ending;
  }

  async #attempt(prompt: Prompt, rules: ReadonlyMap<string, string> = new Map()): Promise<Ending> {
    const runtime = this.#runtime;
    const { resume } = this.#request;
    const platform = await runtime.platform();
    const conversation = new Conversation(resume, (event) => this.events.push(event));
    const { agentId } = conversation;
    if (resume) await conversation.fork(resume.state, platform.cwd);

    let agent: SDKAgent | undefined;
    this.#conversation = conversation;
    this.#upstream = undefined;
    runtime.conversations.set(agentId, conversation);
    try {
      const options = this.#agentOptions(platform, rules);
      agent = await (resume
        ? platform.sdk.resumeAgent(agentId, options)
        : platform.sdk.createAgent({ ...options, agentId }));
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
      if (status === "finished") return { type: "completed", checkpoint: conversation.checkpoint() };
      if (status === "cancelled") return CANCELLED;
      throw error ?? new Error("The run failed without a reason.");
    } catch (error) {
      const failure = readFailure(error);
      const heard = this.#heard || conversation.grew;
      if (!heard && isRemembered(failure)) await runtime.retire(platform);
      const accepted = heard || (this.#upstream !== undefined && !neverBegan(failure));
      return { type: "failed", error: this.#explain(failure, conversation, prompt), accepted };
    } finally {
      agent?.close();
      runtime.conversations.delete(agentId);
      this.#removals.push(runtime.scratch.removeTranscript(agentId));
    }
  }

  #agentOptions({ options }: Platform, rules: ReadonlyMap<string, string>): AgentOptions {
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
      model: { id: choice.model.id, params: parametersFor(choice) },
      // This only asks upstream to leave its own tools out. The virtual tree is what keeps them off the host.
      tools: tools.length > 0 ? ["mcp"] : [],
      local: { ...options.local, fs: virtualTree(rules, this.#refusal), customTools: Object.fromEntries(customTools) },
    };
  }

  #onUpdate(update: InteractionUpdate): void {
    this.#heard = true;
    const event = toEvent(update);
    if (!event) return;
    if (event.type === "text" || event.type === "reasoning") this.#answered = true;
    if (event.type === "text") this.#conversation?.advance();
    if (update.type === "tool-call-started") {
      if (this.#refused.has(update.callId)) return;
      // The SDK words a shell's refusal itself, and recommends its other built-in tools.
      if (this.#refused.size === 0) this.#upstream?.steer?.(this.#refusal).catch(() => {});
      this.#refused.add(update.callId);
    }
    this.events.push(event);
  }

  #onCall(call: ToolCall): SDKCustomToolResult | Promise<SDKCustomToolResult> {
    this.#heard = true;
    this.#answered = true;
    if (this.events.closed) return ABANDONED;
    // The SDK queues updates but not calls. This lets the text that came before the call out first.
    setImmediate(() => this.events.push({ type: "call", call }));
    return new Promise((resolve) => this.#waiting.set(call.id, resolve));
  }

  #explain(failure: Failure, conversation: Conversation, { text }: Prompt): CaretgateError {
    const error = cursorError(failure, this.#runtime.apiKey);
    if (this.#answered) return error;
    const request = this.#request;
    const { code, message } = failure;
    const unknown =
      code === "not_found" || code === "invalid_argument" || /\bblobs?\b|conversation (data|not found)/i.test(message);
    if (request.resume && error.code === "upstream" && (unknown || conversation.lacksBlobs)) {
      return new CaretgateError("conversation_lost", error.message);
    }
    return explainRejection({ error, code, request, text, earlierTokens: conversation.earlierTokens });
  }
}

function toImage(part: ImagePart): { data: string; mimeType: string } {
  const { base64, mediaType } = imageData(part);
  return { data: base64, mimeType: mediaType };
}
