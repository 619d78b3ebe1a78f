/** The client's own tools: how they are advertised, called and answered. */
import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import { create, fromBinary, fromJson, type JsonValue, toJson } from "@bufbuild/protobuf";
import { ValueSchema } from "@bufbuild/protobuf/wkt";
import type { JsonObject, Tool } from "../core/transcript.ts";
import { type ToolCall_Mcp_Result, ToolCall_Mcp_ResultSchema } from "../wire/gen/agent/v1/interaction_pb.ts";
import { type McpArgs, McpArgsSchema, type McpToolDefinition } from "../wire/gen/agent/v1/mcp_pb.ts";
import type { ExecReply, Link } from "./link.ts";
import type { Call, CallResult } from "./types.ts";

const MAX_INLINE_LISTING_BYTES = 12_000;

export class ClientTools {
  readonly #definitions = new Map<string, McpToolDefinition>();

  /** A tool that is advertised on several channels counts once. */
  add(definitions: readonly McpToolDefinition[]): void {
    for (const definition of definitions) this.#definitions.set(definition.name, definition);
  }

  list(): Tool[] {
    return Array.from(this.#definitions.values(), ({ toolName, description, inputSchema }) => ({
      name: toolName,
      description,
      inputSchema:
        inputSchema.length > 0 ? (toJson(ValueSchema, fromBinary(ValueSchema, inputSchema)) as JsonObject) : {},
    }));
  }

  /** A tool that the client never offered is asked of the provider of its other tools. */
  argsOf(call: Call): McpArgs {
    const definitions = [...this.#definitions.values()];
    const definition = definitions.find(({ toolName }) => toolName === call.name);
    const providerIdentifier = (definition ?? definitions[0])?.providerIdentifier ?? "unknown";
    return create(McpArgsSchema, {
      name: definition?.name ?? `${providerIdentifier}-${call.name}`,
      providerIdentifier,
      toolName: call.name,
      toolCallId: call.id,
      args: Object.fromEntries(
        Object.entries(call.args).map(([key, value]) => [key, fromJson(ValueSchema, value as JsonValue)]),
      ),
    });
  }
}

/** Asks the client to save a long listing of tools, in a write that is not displayed. Gives the file, if it made one. */
export async function saveLongListing(
  link: Link,
  fileText: string,
  projectFolder: string,
  toolCallId: string,
): Promise<string | undefined> {
  if (Buffer.byteLength(fileText) <= MAX_INLINE_LISTING_BYTES) return undefined;
  const path = posix.join(projectFolder, "agent-tools", `${randomUUID()}.txt`);
  const [reply] = (await link.exec({ case: "write", value: { path, fileText, toolCallId } })).results;
  return reply?.case === "write" && reply.value.result.case === "success" ? reply.value.result.value.path : undefined;
}

/** The client's reply as it is displayed: a success, or a failure of any kind. */
export function displayedResult({ results: [reply], thrown }: ExecReply): ToolCall_Mcp_Result {
  const failed = (reason: string): ToolCall_Mcp_Result =>
    create(ToolCall_Mcp_ResultSchema, { result: { case: "error", value: { reason } } });
  const result = reply?.case === "mcp" ? reply.value.result : undefined;
  switch (result?.case) {
    case "success":
      return create(ToolCall_Mcp_ResultSchema, { result });
    case "error":
    case "rejected":
    case "permissionDenied":
      return failed(result.value.reason);
    case "toolNotFound":
    case "serverNotFound":
      return failed(`Not found: ${result.value.name}`);
    case "approved":
    case undefined:
      return failed(thrown ?? "The client closed the call without a result.");
  }
}

export function callResult({ result }: ToolCall_Mcp_Result): CallResult {
  if (result.case !== "success") return { text: result.value?.reason ?? "", images: [], isError: true };
  const parts = result.value.content.map((part) => part.content);
  return {
    text: parts.flatMap((part) => (part.case === "text" ? [part.value.text] : [])).join("\n"),
    images: parts.flatMap((part) =>
      part.case === "image" ? [{ mediaType: part.value.mimeType, data: Buffer.from(part.value.data) }] : [],
    ),
    isError: result.value.isError,
  };
}
