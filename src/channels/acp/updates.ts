// A session's events, and an editor's prompts, in each other's terms.
import { fileURLToPath } from "node:url";
import type { ContentBlock, SessionUpdate, ToolCall, ToolKind } from "@agentclientprotocol/sdk";
import { activityOf, summary } from "../../agents/sessions/activity.ts";
import type { NewMessage } from "../../agents/sessions/requests.ts";
import { invalidField } from "../../core/error.ts";
import type { SessionEvent } from "../../core/session.ts";
import { inlineImage, type JsonObject } from "../../core/transcript.ts";
import { describeQuestion } from "../watch-turn.ts";

/** Cursor's built-in tools. No tool of an agent's own can have one of these names. */
const KINDS: ReadonlyMap<string, ToolKind> = new Map([
  ["shell", "execute"],
  ["read", "read"],
  ["write", "edit"],
  ["delete", "delete"],
  ["grep", "search"],
  ["ls", "search"],
  ["fetch", "fetch"],
]);

interface Call {
  readonly callId: string;
  readonly tool: string;
  readonly args: JsonObject;
  readonly subagent?: string | undefined;
}

export function toolCallOf({ callId, tool, args, subagent }: Call): ToolCall {
  const kind = KINDS.get(tool);
  const subject = kind ? String(args.command ?? args.pattern ?? args.url ?? args.path) : JSON.stringify(args);
  return {
    toolCallId: callId,
    // A command is never cut short: its title may be all that an editor shows of what is being allowed.
    title: `${subagent ? `${subagent}: ` : ""}${tool} ${kind ? subject : summary(subject)}`,
    kind: kind ?? "other",
    locations: kind && typeof args.path === "string" ? [{ path: args.path }] : [],
    rawInput: args,
  };
}

export function updateOf(event: SessionEvent): SessionUpdate | undefined {
  switch (event.type) {
    case "text":
    case "reasoning":
      if (event.subagent) return undefined;
      return chunk(event.type === "text" ? "agent_message_chunk" : "agent_thought_chunk", event.text);
    case "tool.started":
      return { sessionUpdate: "tool_call", ...toolCallOf(event), status: "in_progress" };
    case "tool.finished":
      return {
        sessionUpdate: "tool_call_update",
        toolCallId: event.callId,
        status: event.isError ? "failed" : "completed",
        content: [{ type: "content", content: { type: "text", text: event.output } }],
      };
    case "approval.resolved":
      return undefined;
    default: {
      const activity = activityOf(event);
      return activity ? chunk("agent_thought_chunk", `${activity}\n\n`) : undefined;
    }
  }
}

/** For a session that is being loaded, whose editor has seen neither side of the talk. */
export function pastUpdateOf(event: SessionEvent): SessionUpdate | undefined {
  if (event.type === "turn.started") return chunk("user_message_chunk", event.message);
  if (event.type === "question.asked") return chunk("agent_message_chunk", describeQuestion(event));
  return event.type === "question.answered" && event.answer
    ? chunk("user_message_chunk", event.answer)
    : updateOf(event);
}

export function chunk(
  sessionUpdate: "user_message_chunk" | "agent_message_chunk" | "agent_thought_chunk",
  text: string,
): SessionUpdate {
  return { sessionUpdate, content: { type: "text", text } };
}

/** A mention stays in its place in the text, and what the editor has embedded for it comes after. */
export function messageOf(prompt: readonly ContentBlock[]): Pick<NewMessage, "message" | "images"> {
  let text = "";
  const files: string[] = [];
  const images: string[] = [];
  for (const [index, block] of prompt.entries()) {
    if (block.type === "text") text += prompt[index - 1]?.type === "text" ? `\n${block.text}` : block.text;
    else if (block.type === "image") images.push(inlineImage(block.mimeType, block.data).url);
    else if (block.type === "resource_link") text += mention(block.uri);
    else if (block.type === "resource") {
      const { resource } = block;
      text += mention(resource.uri);
      if ("text" in resource) files.push(`File: ${mention(resource.uri)}\n\n${resource.text}`);
      else if (resource.mimeType?.startsWith("image/")) images.push(inlineImage(resource.mimeType, resource.blob).url);
    } else throw invalidField(`prompt[${index}]`, `${block.type} cannot be sent to Cursor`);
  }
  const message = [text, ...files].join("\n\n");
  return { message: images.length > 0 && !message.trim() ? "See the attached image." : message, images };
}

/** A file is named by its path, which the agent's tools take. A fragment says which lines are meant. */
function mention(uri: string): string {
  try {
    return `\`${fileURLToPath(uri)}${new URL(uri).hash}\``;
  } catch {
    return `\`${uri}\``;
  }
}
