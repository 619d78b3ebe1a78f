import { Code, ConnectError } from "@connectrpc/connect";
import type { Tool } from "../core/transcript.ts";
import { estimateText } from "../core/usage.ts";
import type { UserMessage } from "../wire/gen/agent/v1/conversation_pb.ts";
import type { RequestContext } from "../wire/gen/agent/v1/exec_pb.ts";
import type { AgentRunRequest } from "../wire/gen/agent/v1/service_pb.ts";
import { apiKeyOfToken } from "./account.ts";
import { type CatalogModel, variantOf, windowOf } from "./catalog.ts";
import { checkStanding, type Standing } from "./faults.ts";
import { checkMessageSize, checkToolCount } from "./limits.ts";
import type { Link } from "./link.ts";
import { ClientTools } from "./mcp.ts";
import { entryText, type Generation, ModelContext } from "./model-context.ts";
import type { Content, HistoryEntry } from "./types.ts";

export interface RunStart {
  readonly link: Link;
  readonly request: AgentRunRequest;
  readonly headers: Headers;
  readonly transport: "http2" | "http1";
  readonly generation: Generation;
  readonly standing: Standing;
}

/** What a run shows the model. */
export class ModelInput {
  /** As the client sent it. */
  readonly model: { readonly id: string; readonly parameters: Record<string, string>; readonly maxMode: boolean };
  /** The parameters in force, with those that the client left out. */
  variant: Readonly<Record<string, string>> = {};
  /** The context window that the run reports. It starts as that of the variant. */
  window = 0;
  /** By lower-case name. */
  readonly headers: Readonly<Record<string, string>>;
  /** Whose run it is. */
  readonly apiKey: string;
  readonly transport: RunStart["transport"];
  readonly conversationId: string;
  /** Whether it came with a conversation state. */
  readonly resumed: boolean;
  /** This run's user message. It is empty for a run that only carries on. */
  readonly prompt: Content;
  /** What replaces Cursor's own system prompt in this run. */
  readonly systemPrompt: string | undefined;
  /** The content of the rules that always apply. */
  rules: readonly string[] = [];
  tools: readonly Tool[] = [];
  /** What the user added while the run was open. */
  readonly steers: string[] = [];

  protected readonly link: Link;
  protected readonly modelContext: ModelContext;
  protected readonly clientTools = new ClientTools();
  /** Whether a message from the user can still join this turn. It cannot once the model has stopped. */
  protected steerable = true;
  /** Where the client keeps files for the model. Each is empty if it did not say. */
  protected folders = { project: "", terminals: "" };
  readonly #standing: Standing;
  #preambleTokens = 0;

  constructor({ link, request, headers, transport, generation, standing }: RunStart) {
    const { modelId = "", parameters = [], maxMode = false } = request.requestedModel ?? {};
    const action = request.action?.action;
    this.model = {
      id: modelId,
      parameters: Object.fromEntries(parameters.map(({ id, value }) => [id, value])),
      maxMode,
    };
    this.headers = Object.fromEntries(headers);
    this.apiKey = apiKeyOfToken(headers.get("authorization"));
    this.transport = transport;
    this.conversationId = request.conversationId;
    this.resumed = Boolean(request.conversationState?.length);
    this.prompt = contentOf(action?.case === "send" ? action.value.userMessage : undefined);
    this.systemPrompt = request.customSystemPrompt;
    this.#standing = standing;
    this.link = link;
    this.modelContext = new ModelContext(link, generation);
  }

  /** The conversation as the model sees it now, oldest first. */
  get history(): readonly HistoryEntry[] {
    return this.modelContext.entries;
  }

  /** All the text of `history`, with each call's name and arguments. */
  get shown(): string {
    return this.history.map(entryText).join("\n");
  }

  /** An estimate of everything that the model sees now. */
  protected get tokens(): number {
    return this.#preambleTokens + this.modelContext.tokens;
  }

  /** Checks the request, and fetches the rest from the client. Rejects with the error that the client should get. */
  protected async gather(request: AgentRunRequest, catalog: readonly CatalogModel[]): Promise<void> {
    const action = request.action?.action;
    if (!request.conversationState || (action?.case !== "send" && action?.case !== "resume")) {
      throw new ConnectError(
        "A run needs a conversation state, and a message or a resume action.",
        Code.InvalidArgument,
      );
    }
    const listed = catalog.find(({ id }) => id === this.model.id);
    if (!listed) throw new ConnectError(`Model not found: ${this.model.id}`, Code.NotFound);
    this.variant = variantOf(listed, this.model.parameters);
    this.window = windowOf(this.variant);
    checkMessageSize(this.prompt.text);

    // Steers that come while the history is on its way take their place after the prompt.
    const ready = Promise.withResolvers<void>();
    this.link.onAction = ({ case: kind, value }) => {
      if (kind === "inject") ready.promise.then(() => this.#steer(value.injectionId, value.userContext?.userMessage));
    };

    const context = action.value.requestContext ?? (await this.#askForContext());
    this.folders = { project: context.env?.projectFolder ?? "", terminals: context.env?.terminalsFolder ?? "" };
    this.rules = context.rules.filter((rule) => rule.type?.global).map((rule) => rule.content);
    this.clientTools.add([...(request.mcpTools?.tools ?? []), ...context.tools]);
    this.tools = this.clientTools.list();
    checkStanding(this.#standing, this.model.id, this.systemPrompt);
    checkToolCount(this.tools.length);
    const instructions = [this.systemPrompt ?? "", ...this.rules];
    for (const text of instructions) checkMessageSize(text);
    this.#preambleTokens = estimateText([...instructions, ...this.tools.map((tool) => JSON.stringify(tool))].join(""));

    await this.modelContext.load(request.conversationState);
    if (action.case === "send") this.modelContext.addUser(this.prompt);
    else if (this.history.length === 0) throw new ConnectError("There is nothing to resume.", Code.InvalidArgument);
    ready.resolve();
  }

  async #askForContext(): Promise<RequestContext> {
    const [reply] = (await this.link.exec({ case: "requestContext", value: {} })).results;
    const context = reply?.case === "requestContext" ? reply.value.success?.requestContext : undefined;
    if (!context) throw new ConnectError("The client gave no request context.", Code.FailedPrecondition);
    return context;
  }

  #steer(injectionId: string, message: UserMessage | undefined): void {
    if (this.steerable) {
      const content = contentOf(message);
      this.steers.push(content.text);
      this.modelContext.addUser(content);
    }
    const state = { case: this.steerable ? ("delivered" as const) : ("queuedForNextTurn" as const), value: {} };
    this.link.update({ case: "contextInjectionState", value: { injectionId, state: { state } } });
  }
}

function contentOf(message: UserMessage | undefined): Content {
  const images = message?.selectedContext?.images ?? [];
  return {
    text: message?.text ?? "",
    images: images.map(({ mimeType, data }) => ({ mediaType: mimeType, data: Buffer.from(data) })),
  };
}
