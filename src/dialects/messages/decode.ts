import type { Prompt } from "../../core/dialect.ts";
import { inlineImage, type Message, type Part, textPart } from "../../core/transcript.ts";
import { checkTools } from "../common/parse.ts";
import type { Material, MessagesRequest, WireMessage } from "./schema.ts";

/** Claude Code opens its system prompt with a line for Anthropic's billing, which changes within a conversation. */
const BILLING_STAMP = /^x-anthropic-billing-header:.*\n*/;

const THINKING = new Map<string | undefined, Prompt["thinking"]>([
  ["enabled", "on"],
  ["adaptive", "adaptive"],
  ["disabled", "off"],
]);

export function decodePrompt(request: MessagesRequest): Prompt {
  const system = typeof request.system === "string" ? [textPart(request.system)] : (request.system ?? []);
  return {
    model: request.model,
    thinking: THINKING.get(request.thinking?.type),
    effort: request.output_config?.effort ?? effortOf(request.thinking),
    system: system
      .map(({ text }) => text.replace(BILLING_STAMP, ""))
      .filter(Boolean)
      .join("\n\n"),
    messages: request.messages.flatMap(decodeMessage),
    tools: checkTools(
      (request.tools ?? [])
        .filter((tool) => tool.type === "custom")
        .map(({ name, description, input_schema }) => ({
          name,
          description: description ?? "",
          inputSchema: input_schema,
        })),
    ),
    toolChoice: decodeChoice(request),
    parallelCalls: !request.tool_choice?.disable_parallel_tool_use,
    answerSchema: (request.output_config?.format ?? request.output_format)?.schema,
    stop: request.stop_sequences ?? [],
    maxTokens: request.max_tokens ?? undefined,
  };
}

/** A demand for a hosted tool is ignored along with the tool. */
function decodeChoice({ tool_choice: choice, tools }: MessagesRequest): Prompt["toolChoice"] {
  if (choice?.type === "tool")
    return tools?.some((tool) => tool.type === "hosted" && tool.name === choice.name) ? "auto" : choice;
  if (choice?.type === "any")
    return tools?.length && tools.every(({ type }) => type === "hosted") ? "auto" : "required";
  return choice?.type ?? "auto";
}

function effortOf(thinking: MessagesRequest["thinking"]): string | undefined {
  const budget = thinking?.type === "disabled" ? undefined : thinking?.budget_tokens;
  if (!budget) return undefined;
  if (budget < 4096) return "low";
  return budget < 16_000 ? "medium" : "high";
}

function decodeMessage(message: WireMessage): Message[] {
  if (message.role === "assistant") {
    if (typeof message.content === "string") return [{ role: "assistant", text: message.content, calls: [] }];
    const blocks = message.content;
    // Text is split into blocks at reasoning and at citations, which can be in mid-sentence.
    const text = blocks.map((block) => (block.type === "text" ? block.text : "")).join("");
    const calls = blocks
      .filter((block) => block.type === "tool_use")
      .map(({ id, name, input }) => ({ id, name, input }));
    return [{ role: "assistant", text, calls }];
  }
  if (typeof message.content === "string") return [{ role: message.role, content: [textPart(message.content)] }];

  const results = message.content
    .filter((block) => block.type === "tool_result")
    .map(
      ({ tool_use_id, content, is_error }): Message => ({
        role: "tool",
        callId: tool_use_id,
        content: decodeContent(content ?? ""),
        isError: is_error ?? false,
      }),
    );
  const content = decodeContent(message.content.filter((block) => block.type !== "tool_result"));
  return content.length > 0 ? [...results, { role: message.role, content }] : results;
}

function decodeContent(content: string | readonly Material[]): Part[] {
  return typeof content === "string" ? [textPart(content)] : content.flatMap(decodeBlock);
}

function decodeBlock(block: Material): Part[] {
  switch (block.type) {
    case "text":
      return [block];
    case "image": {
      const { source } = block;
      return [source.type === "url" ? { type: "image", url: source.url } : inlineImage(source.media_type, source.data)];
    }
    case "document": {
      const { source, title, context } = block;
      const heading = [`Document: ${title ?? "(untitled)"}`, context].filter(Boolean).join("\n");
      return [textPart(heading), ...decodeContent(source.type === "text" ? source.data : source.content)];
    }
    case "search_result":
      return [textPart(`Search result: ${block.title} (${block.source})`), ...block.content];
    case "tool_reference":
      return [textPart(`The tool ${block.tool_name} can now be called.`)];
  }
}
