import type { Prompt } from "../../core/dialect.ts";
import { blankLineBetween } from "../../core/text.ts";
import {
  type ClientMessage,
  type ClientPart,
  inlineImage,
  type Tool,
  type ToolCall,
  textPart,
} from "../../core/transcript.ts";
import { isUnread, located, type Unread } from "../common/content.ts";
import { effortOfBudget } from "../common/effort.ts";
import { checkTools } from "../common/parse.ts";
import { isSearchTool, searchMode } from "../common/search.ts";
import type { MessagesRequest, ToolChange, UserBlock, WireMessage, WireTool } from "./schema.ts";

/** Claude Code opens its system prompt with a line for Anthropic's billing, which changes within a conversation. */
const BILLING_STAMP = /^x-anthropic-billing-header:.*\n*/;

const THINKING = new Map<string | undefined, Prompt["thinking"]>([
  ["enabled", "on"],
  ["adaptive", "adaptive"],
  ["disabled", "off"],
]);

export function decodePrompt(request: MessagesRequest): Prompt {
  const system = typeof request.system === "string" ? [textPart(request.system)] : (request.system ?? []);
  const changes: ToolChange[] = [];
  const messages = request.messages.flatMap((message, index) => decodeMessage(message, index, changes));
  const offer = { tools: offeredTools(request.tools ?? [], changes), toolChoice: decodeChoice(request) };
  const search = request.tools?.find((tool) => tool.type === "hosted" && isSearchTool(tool.kind));
  const forced = request.tool_choice?.type === "tool" ? request.tool_choice.name : undefined;
  return {
    model: request.model,
    thinking: THINKING.get(request.thinking?.type),
    effort: request.output_config?.effort ?? effortOf(request.thinking),
    system: system
      .map(({ text }) => text.replace(BILLING_STAMP, ""))
      .filter(Boolean)
      .join("\n\n"),
    messages,
    ...offer,
    webSearch: search && searchMode(offer, forced !== undefined && forced === search.name),
    parallelCalls: !request.tool_choice?.disable_parallel_tool_use,
    answerSchema: (request.output_config?.format ?? request.output_format)?.schema,
    stop: request.stop_sequences ?? [],
    maxTokens: request.max_tokens,
  };
}

/** A demand for a hosted tool is no demand for a call. */
function decodeChoice({ tool_choice: choice, tools }: MessagesRequest): Prompt["toolChoice"] {
  if (choice?.type === "tool")
    return tools?.some((tool) => tool.type === "hosted" && tool.name === choice.name) ? "auto" : choice;
  if (choice?.type === "any")
    return tools?.length && tools.every(({ type }) => type === "hosted") ? "auto" : "required";
  return choice?.type ?? "auto";
}

function effortOf(thinking: MessagesRequest["thinking"]): string | undefined {
  const budget = thinking?.type === "disabled" ? undefined : thinking?.budget_tokens;
  return budget ? effortOfBudget(budget) : undefined;
}

/** The declared tools, as the history's additions and removals leave them. */
function offeredTools(declared: readonly WireTool[], changes: readonly ToolChange[]): readonly Tool[] {
  const tools = checkTools(declared.flatMap(decodeTool));
  if (changes.length === 0) return tools;
  const known = new Map(tools.map((tool) => [tool.name, tool]));
  const latest = new Map(changes.map((change) => [changedName(change), change.type]));
  for (const { tool } of changes) {
    for (const defined of tool.type === "tool_definition" ? decodeTool(tool.definition) : [])
      known.set(defined.name, defined);
  }
  return checkTools([...known.values()].filter(({ name }) => latest.get(name) !== "tool_removal"));
}

function decodeTool(tool: WireTool): Tool[] {
  return tool.type === "custom"
    ? [{ name: tool.name, description: tool.description ?? "", inputSchema: tool.input_schema }]
    : [];
}

/** Nothing for a tool that only Anthropic could run. */
function changedName({ tool }: ToolChange): string | undefined {
  if (tool.type === "tool_definition") return decodeTool(tool.definition)[0]?.name;
  return tool.type === "tool_reference" ? tool.name : undefined;
}

/** Adds the message's changes of tools to `changes`. */
function decodeMessage(message: WireMessage | Unread, index: number, changes: ToolChange[]): ClientMessage[] {
  if (isUnread(message)) return [{ role: "user", content: [located(message, "messages")] }];
  if (message.role === "assistant") {
    if (typeof message.content === "string") return [{ role: "assistant", text: message.content, calls: [] }];
    let text = "";
    const calls: ToolCall[] = [];
    let followsSearch = false;
    for (const block of message.content) {
      // Text is split into blocks at reasoning and at citations, which can be in mid-sentence.
      if (block.type === "text") {
        // A client may trim the blank line that follows a search.
        text += (followsSearch ? blankLineBetween(text, block.text) : "") + block.text;
        followsSearch = false;
      } else if (block.type === "web_search_tool_result") followsSearch = true;
      else if (block.type === "tool_use") calls.push({ id: block.id, name: block.name, input: block.input });
      else if (block.type === "compaction") text += `${block.content}\n\n`;
    }
    return [{ role: "assistant", text, calls }];
  }
  if (typeof message.content === "string") return [{ role: message.role, content: [textPart(message.content)] }];

  const list = `messages[${index}].content`;
  const results: ClientMessage[] = [];
  for (const [at, block] of message.content.entries()) {
    if (block.type === "tool_addition" || block.type === "tool_removal") changes.push(block);
    if (block.type !== "tool_result") continue;
    const content = decodeContent(block.content ?? "", `${list}[${at}].content`);
    results.push({ role: "tool", callId: block.tool_use_id, content, isError: block.is_error ?? false });
  }
  const content = decodeContent(message.content, list);
  return content.length > 0 ? [...results, { role: message.role, content }] : results;
}

/** `list` is the content's field. */
function decodeContent(content: string | readonly (UserBlock | Unread)[], list: string): ClientPart[] {
  if (typeof content === "string") return [textPart(content)];
  return content.flatMap((block, index) =>
    block.type === "unsupported" ? located(block, list) : decodeBlock(block, `${list}[${index}]`),
  );
}

function decodeBlock(block: UserBlock, field: string): ClientPart[] {
  switch (block.type) {
    case "text":
      return [block];
    case "image": {
      const { source } = block;
      const { url } = source.type === "url" ? source : inlineImage(source.media_type, source.data);
      return [{ type: "image", url, field }];
    }
    case "document":
      return decodeDocument(block, field);
    case "search_result":
      return [textPart(`Search result: ${block.title} (${block.source})`), ...block.content];
    case "tool_reference":
      return [textPart(`The tool ${block.tool_name} can now be called.`)];
    case "tool_addition":
    case "tool_removal": {
      const name = changedName(block);
      return name
        ? [textPart(`The tool ${name} can ${block.type === "tool_addition" ? "now" : "no longer"} be called.`)]
        : [];
    }
    // It is a message of its own.
    case "tool_result":
      return [];
  }
}

function decodeDocument(
  { source, title, context }: Extract<UserBlock, { type: "document" }>,
  field: string,
): ClientPart[] {
  if (source.type === "text" || source.type === "content") {
    const heading = [`Document: ${title ?? "(untitled)"}`, context].filter(Boolean).join("\n");
    return [
      textPart(heading),
      ...decodeContent(source.type === "text" ? source.data : source.content, `${field}.source.content`),
    ];
  }
  const [mediaType, data] = source.type === "url" ? ["", source.url] : [source.media_type ?? "", source.data.data];
  return [...(context ? [textPart(context)] : []), { type: "file", mediaType, name: title ?? "", data, field }];
}
