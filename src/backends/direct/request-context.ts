import { randomUUID } from "node:crypto";
import { create, fromJsonString, type MessageInitShape, toBinary, type UnknownField } from "@bufbuild/protobuf";
import { ValueSchema } from "@bufbuild/protobuf/wkt";
import { LRUCache } from "lru-cache";
import type { RunRequest } from "../../core/backend.ts";
import { invalidField } from "../../core/error.ts";
import { toolsAsJson } from "../../core/tool-lists.ts";
import { type ImagePart, imageData, type Tool } from "../../core/transcript.ts";
import { ConversationAction_SendSchema } from "../../wire/gen/agent/v1/conversation_pb.ts";
import { RequestContextSchema, type RequestContext as WireContext } from "../../wire/gen/agent/v1/exec_pb.ts";
import { type McpArgs, type McpStateResultSchema, McpToolsSchema } from "../../wire/gen/agent/v1/mcp_pb.ts";
import { AgentRunRequestSchema, type RequestedModelSchema } from "../../wire/gen/agent/v1/service_pb.ts";
import { maySaveFiles, refusalText, type ToolNamer, toolNamer } from "../cursor/tools.ts";
import { encodedField, withField } from "./encoded-field.ts";
import type { Outgoing } from "./link.ts";
import type { Opening } from "./upstream-state.ts";

const PROVIDER = "caretgate";
const SERVER = { serverName: PROVIDER, serverIdentifier: PROVIDER };
const AGENT_MODE = 1;

/** An agent sends the same schemas with every request, and encoding them is most of the work of starting a run. */
const schemas = new LRUCache<string, Uint8Array>({
  maxSize: 8 * 1024 * 1024,
  sizeCalculation: (bytes, json) => bytes.length + json.length,
  memoMethod: (json) => toBinary(ValueSchema, fromJsonString(ValueSchema, json)).slice(),
});

/** The two fields of a run's first message that hold its rules and tools. */
type EncodedSetup = Readonly<Record<"context" | "tools", UnknownField>>;

/** Most runs have the same system prompt as an earlier one too. */
const setups = new LRUCache<string, EncodedSetup, () => EncodedSetup>({
  maxSize: 8 * 1024 * 1024,
  sizeCalculation: ({ context, tools }, key) => context.data.length + tools.data.length + key.length,
  memoMethod: (_key, _stale, { context: encode }) => encode(),
});

type Instructions = Pick<RunRequest, "system" | "tools" | "replacesSystem" | "webSearch">;

/** The system prompt and the client's tools. Reports differ on where Cursor looks for tools, so they go everywhere. */
export class RequestContext {
  readonly nameOf: ToolNamer;
  readonly webSearch: boolean;
  readonly #system: string;
  readonly #replacesSystem: boolean;
  readonly #tools: readonly Tool[];

  constructor({ system, tools, replacesSystem = false, webSearch = false }: Instructions) {
    this.nameOf = toolNamer(tools);
    this.webSearch = webSearch;
    this.#system = system;
    this.#replacesSystem = replacesSystem;
    this.#tools = tools;
  }

  /** Asks Cursor to leave its own tools out. Refusing their execs is what keeps them off the host. */
  get allowedTools(): string {
    const allowed = this.#tools.length > 0 ? ["mcp_tool_call", "get_mcp_tools_tool_call"] : [];
    if (maySaveFiles(this.#tools, this.webSearch)) allowed.push("read_tool_call", "grep_tool_call");
    if (this.webSearch) allowed.push("web_search_tool_call");
    return allowed.join();
  }

  get refusal(): string {
    return refusalText(
      this.#tools.map(({ name }) => this.nameOf(name)),
      this.webSearch,
    );
  }

  /** The declared name of the tool that a call is for. A model may put the provider in front of it. */
  declaredName({ toolName, name }: McpArgs): string | undefined {
    const asked = toolName || name;
    const find = (wanted: string): Tool | undefined => this.#tools.find(({ name }) => this.nameOf(name) === wanted);
    return (find(asked) ?? find(asked.replace(new RegExp(`^(mcp_)?${PROVIDER}[-_]`), "")))?.name;
  }

  /** The message that starts a run. */
  runRequest(
    { state, prompt }: Opening,
    requestedModel: MessageInitShape<typeof RequestedModelSchema>,
    conversationId: string = randomUUID(),
  ): Outgoing {
    const key = [this.webSearch, this.#replacesSystem, toolsAsJson(this.#tools), this.#system].join();
    const setup = setups.memo(key, { context: () => this.#encodeSetup() });
    const images = prompt.images.map((image) => ({ uuid: randomUUID(), ...imageBytes(image) }));
    const userMessage = { text: prompt.text, messageId: randomUUID(), selectedContext: { images }, mode: AGENT_MODE };
    const send = withField(create(ConversationAction_SendSchema, { userMessage }), setup.context);
    const request = create(AgentRunRequestSchema, {
      conversationState: state,
      conversationId,
      action: { action: { case: "send", value: send } },
      customSystemPrompt: this.#replacesSystem ? this.#system : undefined,
      requestedModel,
      wantsModelCallUsage: true,
    });
    return { case: "runRequest", value: withField(request, setup.tools) };
  }

  /** The rules and tools in wire form. Built on each call, so that a parked run does not keep them in memory. */
  context(): WireContext {
    const tools = this.#tools.map(({ name, description, inputSchema }) => ({
      name: `${PROVIDER}-${this.nameOf(name)}`,
      toolName: this.nameOf(name),
      providerIdentifier: PROVIDER,
      description,
      inputSchema: encodeSchema(name, inputSchema),
    }));
    const instructions = `These are the user's own tools, and the only ones that work${this.webSearch ? " besides web search" : ""}: ${tools.map(({ toolName }) => toolName).join(", ")}.`;
    const listed = tools.map(({ toolName, description, inputSchema }) => ({ toolName, description, inputSchema }));
    const rule = this.#replacesSystem ? "" : this.#system;
    return create(RequestContextSchema, {
      rules: rule === "" ? [] : [{ fullPath: "/AGENTS.md", content: rule, type: { global: {} } }],
      webSearchEnabled: this.webSearch,
      webFetchEnabled: false,
      ...(tools.length > 0 && {
        tools,
        mcpInstructions: [{ ...SERVER, instructions }],
        mcpMetaToolOptions: { enabled: true, servers: [{ ...SERVER, tools: listed }] },
      }),
    });
  }

  mcpState(): MessageInitShape<typeof McpStateResultSchema> {
    const { tools, mcpInstructions: instructions } = this.context();
    return { success: { servers: tools.length > 0 ? [{ ...SERVER, tools, instructions }] : [] } };
  }

  #encodeSetup(): EncodedSetup {
    const context = this.context();
    const tools = create(McpToolsSchema, { tools: context.tools });
    return {
      context: encodedField(
        ConversationAction_SendSchema.field.requestContext,
        toBinary(RequestContextSchema, context),
      ),
      tools: encodedField(AgentRunRequestSchema.field.mcpTools, toBinary(McpToolsSchema, tools)),
    };
  }
}

export function imageBytes(image: ImagePart): { data: Uint8Array; mimeType: string } {
  const { base64, mediaType } = imageData(image);
  return { data: Buffer.from(base64, "base64"), mimeType: mediaType };
}

function encodeSchema(name: string, schema: Tool["inputSchema"]): Uint8Array {
  try {
    return schemas.memo(JSON.stringify(schema));
  } catch (caught) {
    throw invalidField("tools", `the schema of "${name}" cannot be sent to Cursor (${(caught as Error).message}).`);
  }
}
