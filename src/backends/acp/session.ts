import { setTimeout as delay } from "node:timers/promises";
import {
  type ClientConnection,
  type ClientContext,
  type ContentBlock,
  PROTOCOL_VERSION,
  RequestError,
  type StopReason,
} from "@agentclientprotocol/sdk";
import { withTimeout } from "../../core/async/timeout.ts";
import type { Model, ModelChoice } from "../../core/backend.ts";
import { CaretgateError } from "../../core/error.ts";
import { type Tool, textPart } from "../../core/transcript.ts";
import type { Prompt } from "../cursor/history.ts";
import { connect, earlierUpdates, type Listener } from "./connection.ts";
import type { Environment } from "./environment.ts";
import { isInternalError, refusalError } from "./failure.ts";
import { type Folder, makeFolder, removeFolder } from "./folder.ts";
import { ModelPicker } from "./models.ts";
import { type AgentProcess, startAgent } from "./process.ts";
import { imageBlock, ToolServer } from "./tool-server.ts";

export interface SessionOptions {
  readonly env: Environment;
  /** The flags to start the agent with. The first session lends its folder for finding them. */
  flags(folder: Folder): Promise<readonly string[]>;
  /** How long the agent may take to open its session, or to list its models. */
  readonly startMs: number;
  /** How long the first prompt waits for the agent to list the tools. */
  readonly listMs: number;
}

interface Opened {
  readonly agent: ClientContext;
  readonly sessionId: string;
  readonly picker: ModelPicker;
  readonly takesImages: boolean;
}

const CANCEL_MS = 300;
const NO_RUN = { content: [textPart("The turn has ended.")], isError: true };

/** One conversation: an agent's process, its folder, its one ACP session and the server of its tools. */
export class Session {
  readonly tools: readonly Tool[];
  /** Resolves, however the session ends, once nothing of it is left. */
  readonly gone: Promise<void>;
  listener: Listener | undefined;
  readonly #options: SessionOptions;
  readonly #server: ToolServer;
  /** Resolves with the reason as soon as the session is of no more use. */
  readonly #over = Promise.withResolvers<CaretgateError>();
  readonly #opened: Promise<Opened>;
  #isOver = false;
  #folder: Promise<Folder> | undefined;
  #flags: Promise<readonly string[]> | undefined;
  #process: AgentProcess | undefined;
  #connection: ClientConnection | undefined;
  #cancelTurn: (() => Promise<unknown>) | undefined;

  /** The process starts once `room` has resolved. */
  constructor(options: SessionOptions, tools: readonly Tool[], room: Promise<unknown>) {
    this.#options = options;
    this.tools = tools;
    this.#server = new ToolServer(tools, async (...call) => this.listener?.onCall(...call) ?? NO_RUN);
    this.#opened = this.#promptly(room.then(() => this.#open()));
    this.#opened.catch((error: CaretgateError) => this.#end(error));
    this.gone = this.#over.promise.then(() => this.#release());
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  /** There are tools, and the agent has not asked for them. */
  get ignoresTools(): boolean {
    return this.tools.length > 0 && !this.#server.wasListed;
  }

  async models(): Promise<readonly Model[]> {
    return this.#promptly((await this.#opened).picker.list());
  }

  /** Waits for the session to open, and sets its model. */
  async choose(choice: ModelChoice): Promise<void> {
    await this.whileAlive((await this.#opened).picker.choose(choice));
  }

  async prompt({ text, images }: Prompt): Promise<StopReason> {
    const { agent, sessionId, takesImages } = await this.#opened;
    if (images.length > 0 && !takesImages) throw new CaretgateError("invalid_request", "This agent takes no images.");
    if (this.#isOver) throw await this.#over.promise;
    const prompt: ContentBlock[] = [textPart(text), ...images.map(imageBlock)];
    const reply = agent.request("session/prompt", { sessionId, prompt });
    this.#cancelTurn = () => Promise.allSettled([agent.notify("session/cancel", { sessionId }), reply]);
    const { stopReason } = await this.whileAlive(reply);
    this.#cancelTurn = undefined;
    await earlierUpdates();
    return stopReason;
  }

  /** Rejects with an error of ours, and at the latest when the session ends. */
  async whileAlive<T>(work: Promise<T>): Promise<T> {
    try {
      return await Promise.race([work, this.#over.promise.then((reason) => Promise.reject(reason))]);
    } catch (caught) {
      if (caught instanceof RequestError) throw refusalError(caught, this.#options.env);
      // A broken pipe says less than the exit that follows it.
      throw this.#connection?.signal.aborted ? await this.#over.promise : CaretgateError.from(caught);
    }
  }

  close(): void {
    this.#end(new CaretgateError("unavailable", "Cursor's CLI was stopped."));
  }

  #end(reason: CaretgateError): void {
    this.#isOver = true;
    this.#over.resolve(reason);
  }

  #promptly<T>(work: Promise<T>): Promise<T> {
    const { startMs } = this.#options;
    const message = `Cursor's CLI did not answer within ${startMs / 1000} s. Check that "agent" works in a terminal.`;
    return this.whileAlive(withTimeout<T>(startMs, work, () => Promise.reject(new CaretgateError("timeout", message))));
  }

  /** `authenticate` is left out: with an API key it fails, and when signed out it waits for a browser. */
  async #open(): Promise<Opened> {
    const { agent, cwd } = await this.#spawn();
    const { agentCapabilities: can } = await agent.request("initialize", {
      protocolVersion: PROTOCOL_VERSION,
      // Without this, Cursor offers each model only with fixed parameters, some of them the dearer ones.
      clientCapabilities: { _meta: { parameterizedModelPicker: true } },
    });
    if (this.#isOver) throw await this.#over.promise;
    const mcpServers = this.tools.length > 0 ? [await this.#server.listen(can?.mcpCapabilities?.http === true)] : [];
    const { sessionId, configOptions } = await agent.request("session/new", { cwd, mcpServers }).catch((caught) => {
      // Cursor's session services sometimes fail to start at the first try.
      if (isInternalError(caught)) return agent.request("session/new", { cwd, mcpServers });
      throw caught;
    });
    // An agent may list the tools only when it is prompted, so not having done so yet is no failure.
    if (this.ignoresTools) await Promise.race([this.#server.listed, delay(this.#options.listMs, 0, { ref: false })]);
    const picker = new ModelPicker(agent, sessionId, configOptions);
    return { agent, sessionId, picker, takesImages: can?.promptCapabilities?.image === true };
  }

  async #spawn(): Promise<{ agent: ClientContext; cwd: string }> {
    if (!this.#isOver) this.#folder = makeFolder();
    const folder = await this.#folder;
    if (folder && !this.#isOver) this.#flags = this.#options.flags(folder);
    const flags = await this.#flags;
    if (!folder || !flags || this.#isOver) throw await this.#over.promise;
    const child = startAgent(this.#options.env, folder, flags);
    this.#process = child;
    this.#connection = connect(child.stream, () => this.listener);
    void child.exited.then((reason) => this.#end(reason));
    // The pause lets a process that is exiting give its own status.
    void this.#connection.closed.then(() => setTimeout(child.stop, CANCEL_MS).unref());
    return { agent: this.#connection.agent, cwd: folder.workspace };
  }

  /** The process goes before the server, or the model would be told that its calls had failed. */
  async #release(): Promise<void> {
    if (this.#cancelTurn) await Promise.race([this.#cancelTurn(), delay(CANCEL_MS)]);
    this.#process?.stop();
    await this.#process?.exited;
    this.#connection?.close();
    await this.#server.close();
    await this.#flags;
    await this.#folder?.then(({ root }) => removeFolder(root)).catch(() => {});
  }
}
