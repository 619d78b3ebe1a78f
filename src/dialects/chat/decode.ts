import type { Prompt } from "../../core/dialect.ts";
import {
  type ClientMessage,
  type ClientPart,
  type JsonObject,
  type Tool,
  textOf,
  textPart,
} from "../../core/transcript.ts";
import { isUnread, located, type Unread } from "../common/content.ts";
import { decodeEffort } from "../common/effort.ts";
import { freeFormTool } from "../common/free-form.ts";
import { argumentsParser, checkTools, NO_ARGUMENTS } from "../common/parse.ts";
import { searchMode } from "../common/search.ts";
import type { ChatMessage, ChatPart, ChatRequest, ChatTool } from "./schema.ts";

export function decodePrompt(request: ChatRequest): Prompt {
  const parseArguments = argumentsParser();
  const offer = decodeTools(request);
  return {
    model: request.model,
    ...decodeEffort(request.reasoning_effort),
    system: "",
    messages: request.messages.map((message, index) =>
      isUnread(message)
        ? { role: "user", content: [located(message, "messages")] }
        : decodeMessage(message, index, parseArguments),
    ),
    ...offer,
    webSearch: request.web_search_options ? searchMode(offer) : undefined,
    parallelCalls: request.parallel_tool_calls ?? true,
    answerSchema: decodeFormat(request.response_format),
    stop: request.stop ?? [],
    maxTokens: request.max_completion_tokens ?? request.max_tokens,
  };
}

function decodeMessage(
  message: ChatMessage,
  index: number,
  parseArguments: (text: string) => JsonObject,
): ClientMessage {
  const content = decodeContent(message.content ?? "", index);
  switch (message.role) {
    case "system":
    case "developer":
      return { role: "system", content };
    case "user":
      return { role: "user", content };
    case "tool":
      return { role: "tool", callId: message.tool_call_id, content, isError: false };
    case "assistant":
      return {
        role: "assistant",
        text: textOf(content),
        calls: (message.tool_calls ?? [])
          .filter((call) => "id" in call)
          .map((call) =>
            "function" in call
              ? { id: call.id, name: call.function.name, input: parseArguments(call.function.arguments ?? "") }
              : { id: call.id, name: call.custom.name, input: { input: call.custom.input } },
          ),
      };
  }
}

function decodeContent(content: string | readonly (ChatPart | Unread)[], messageIndex: number): ClientPart[] {
  if (typeof content === "string") return [textPart(content)];
  const list = `messages[${messageIndex}].content`;
  return content.map((part, index): ClientPart => {
    switch (part.type) {
      case "text":
        return part;
      case "refusal":
        return textPart(part.refusal);
      case "image_url": {
        const url = typeof part.image_url === "string" ? part.image_url : part.image_url.url;
        return { type: "image", url, field: `${list}[${index}]` };
      }
      case "file":
        return { type: "file", name: part.file.filename ?? "", ...part.file.file_data, field: `${list}[${index}]` };
      default:
        return located(part, list);
    }
  });
}

function decodeTools(request: ChatRequest): Pick<Prompt, "tools" | "toolChoice"> {
  const tools = checkTools((request.tools ?? []).map(decodeTool));
  const choice = request.tool_choice ?? "auto";
  if (typeof choice === "string") return { tools, toolChoice: choice };
  if (choice.type !== "allowed_tools") return { tools, toolChoice: { name: decodeTool(choice).name } };
  const allowed = new Set(choice.allowed_tools.tools.map((tool) => decodeTool(tool).name));
  return { tools: tools.filter(({ name }) => allowed.has(name)), toolChoice: choice.allowed_tools.mode };
}

function decodeTool(tool: ChatTool): Tool {
  if (tool.type === "custom")
    return freeFormTool(tool.custom.name, tool.custom.description ?? "", tool.custom.format?.grammar);
  const { name, description, parameters } = tool.function;
  return { name, description: description ?? "", inputSchema: parameters ?? NO_ARGUMENTS };
}

function decodeFormat(format: ChatRequest["response_format"]): JsonObject | undefined {
  if (format?.type === "json_schema") return format.json_schema.schema ?? {};
  return format?.type === "json_object" ? { type: "object" } : undefined;
}
