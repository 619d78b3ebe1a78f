import type { Prompt } from "../../core/dialect.ts";
import { blankLineBetween } from "../../core/text.ts";
import { sharedList } from "../../core/tool-lists.ts";
import {
  type ClientMessage,
  type ClientPart,
  type JsonObject,
  type ToolCall,
  textOf,
  textPart,
} from "../../core/transcript.ts";
import { located } from "../common/content.ts";
import { decodeEffort } from "../common/effort.ts";
import { argumentsParser, checkTools, isJsonObject } from "../common/parse.ts";
import { isSearchTool, searchMode } from "../common/search.ts";
import type { Content, Item, NamedTool, ResponsesRequest } from "./schema.ts";
import { TOOL_SEARCH, type Toolbox } from "./toolbox.ts";

/** `items` is the whole history. Tools are declared in it as well as beside it, and all go into `toolbox`. */
export function decodePrompt(request: ResponsesRequest, items: readonly Item[], toolbox: Toolbox): Prompt {
  toolbox.declare(request.tools ?? []);
  const messages = decodeItems(
    items,
    toolbox,
    items.length - (Array.isArray(request.input) ? request.input.length : 0),
  );
  const format = request.text?.format;
  return {
    model: request.model,
    ...decodeEffort(request.reasoning?.effort),
    system: request.instructions ?? "",
    messages,
    ...decodeOffer(request.tool_choice ?? "auto", toolbox),
    parallelCalls: request.parallel_tool_calls ?? true,
    answerSchema:
      format?.type === "json_schema" ? format.schema : format?.type === "json_object" ? { type: "object" } : undefined,
    stop: [],
    maxTokens: request.max_output_tokens,
  };
}

/** The request's own items begin at `firstOwnIndex`. */
function decodeItems(items: readonly Item[], toolbox: Toolbox, firstOwnIndex: number): ClientMessage[] {
  const messages: ClientMessage[] = [];
  const parseArguments = argumentsParser();
  // One reply comes back as several items in a row, which become one message again.
  let reply: { role: "assistant"; text: string; calls: ToolCall[] } | undefined;
  let followsSearch = false;
  const addToReply = (text: string, ...calls: ToolCall[]): void => {
    if (!reply || reply !== messages.at(-1)) {
      reply = { role: "assistant", text: "", calls: [] };
      messages.push(reply);
    }
    // A client may trim the blank line that follows a search.
    if (text && followsSearch) reply.text += blankLineBetween(reply.text, text);
    if (text) followsSearch = false;
    reply.text += text;
    reply.calls.push(...calls);
  };
  const addCall = (id: string, tool: { name: string; namespace?: string | null }, input: JsonObject): void =>
    addToReply("", { id, name: toolbox.nameOf(tool), input });

  let hasCallsWithoutId = false;
  for (const [index, item] of items.entries()) {
    const field = `input[${index - firstOwnIndex}]`;
    if (item.type === "function_call" || item.type === "custom_tool_call") hasCallsWithoutId ||= !item.call_id;
    switch (item.type) {
      case "message":
        if (item.role === "assistant") addToReply(textOf(decodeContent(item.content, `${field}.content`)));
        else
          messages.push({
            role: item.role === "user" ? "user" : "system",
            content: decodeContent(item.content, `${field}.content`),
          });
        break;
      case "agent_message": {
        const sender = textPart(`Message from agent ${item.author ?? "(unnamed)"}:`);
        messages.push({ role: "user", content: [sender, ...decodeContent(item.content, `${field}.content`)] });
        break;
      }
      case "function_call":
        addCall(item.call_id, item, parseArguments(item.arguments));
        break;
      case "custom_tool_call":
        addCall(item.call_id, item, { input: item.input });
        break;
      case "tool_search_call":
        // A search without a call id was run by another provider.
        if (item.call_id) addCall(item.call_id, TOOL_SEARCH, isJsonObject(item.arguments) ? item.arguments : {});
        break;
      case "function_call_output":
      case "custom_tool_call_output": {
        // An output that answers no call, such as a timer's, goes by the name of its tool.
        const callId = item.call_id ?? (hasCallsWithoutId ? "" : (item.name ?? ""));
        messages.push({ role: "tool", callId, content: decodeContent(item.output, `${field}.output`), isError: false });
        break;
      }
      case "tool_search_output": {
        const found = toolbox.declare(item.tools);
        const text = found.length > 0 ? `These tools can now be called: ${found.join(", ")}` : "No tools were found.";
        if (item.call_id)
          messages.push({ role: "tool", callId: item.call_id, content: [textPart(text)], isError: false });
        break;
      }
      case "web_search_call":
        followsSearch = true;
        break;
      case "additional_tools":
        toolbox.declare(item.tools);
        break;
      case "current_time_reminder":
        messages.push({ role: "system", content: [textPart(`The time is now ${item.current_time}.`)] });
        break;
      case "item_reference":
        messages.push({
          role: "system",
          content: [{ type: "unsupported", kind: item.type, field, problem: "is not stored" }],
        });
        break;
      case "unsupported": {
        // Only a message can be the user's own, and so be refused. Any other item was put there by the client.
        const role = item.kind === "message" || item.kind === "unknown" ? "user" : "system";
        messages.push({ role, content: [located(item, "input")] });
        break;
      }
    }
  }
  return messages;
}

function decodeContent(content: Content, list: string): ClientPart[] {
  if (typeof content === "string") return [textPart(content)];
  return content.map((part, index): ClientPart => {
    switch (part.type) {
      case "input_image":
        return { type: "image", url: part.image_url, field: `${list}[${index}]` };
      case "input_file": {
        const source = part.file_data ?? { mediaType: "", data: part.file_url ?? "" };
        return { type: "file", name: part.filename ?? "", ...source, field: `${list}[${index}]` };
      }
      case "unsupported":
        return located(part, list);
      case "refusal":
        return textPart(part.refusal);
      case "encrypted_content":
        return textPart(part.encrypted_content);
      default:
        return textPart(part.text);
    }
  });
}

type Choice = NonNullable<ResponsesRequest["tool_choice"]>;

function decodeOffer(choice: Choice, toolbox: Toolbox): Pick<Prompt, "tools" | "toolChoice" | "webSearch"> {
  const offer = decodeChoice(choice, toolbox);
  const isListed =
    typeof choice === "string" || !("mode" in choice) || choice.tools.some(({ type }) => isSearchTool(type));
  if (!toolbox.searchOptions || !isListed) return offer;
  const webSearch = searchMode(offer, typeof choice !== "string" && isSearchTool(choice.type));
  return webSearch === "required" ? { ...offer, toolChoice: "auto", webSearch } : { ...offer, webSearch };
}

function decodeChoice(choice: Choice, toolbox: Toolbox): Pick<Prompt, "tools" | "toolChoice"> {
  const tools = checkTools(toolbox.tools);
  if (choice === "required" && tools.length === 0 && toolbox.hosted.size > 0) return { tools, toolChoice: "auto" };
  if (typeof choice === "string") return { tools, toolChoice: choice };
  const nameOf = ({ type, name, namespace }: NamedTool): string => toolbox.nameOf({ name: name ?? type, namespace });
  if ("mode" in choice) {
    const allowed = new Set(choice.tools.map(nameOf));
    return { tools: sharedList(tools.filter(({ name }) => allowed.has(name))), toolChoice: choice.mode };
  }
  return { tools, toolChoice: toolbox.hosted.has(choice.type) ? "auto" : { name: nameOf(choice) } };
}
