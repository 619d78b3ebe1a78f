import { type ImagePart, type Message, type Part, textOf } from "../../core/transcript.ts";
import type { ToolNamer } from "./tools.ts";

/** One user message, as Cursor takes it. */
export interface Prompt {
  readonly text: string;
  readonly images: readonly ImagePart[];
}

interface Block {
  readonly tag: string;
  readonly attributes?: string;
  readonly body: string;
}

const HOW_TO_GO_ON = {
  user: "Reply to the last user message.",
  tool: "Go on from the last results. Those calls have been made, so do not repeat them.",
  assistant: "Continue your last message from exactly where it stops, without repeating any of it.",
} as const;

/**
 * Puts a history into one message. A lone user message stays as it is. Otherwise each message is a block between
 * tags whose prefix occurs nowhere in the history, so that no text needs escaping and none can pose as a boundary.
 */
export function historyAsPrompt(messages: readonly Message[], nameOf: ToolNamer): Prompt {
  const [first] = messages;
  if (messages.length === 1 && first?.role === "user") {
    return { text: textOf(first.content), images: first.content.filter((part) => part.type === "image") };
  }
  const { text, images } = historyAsRecord(messages, nameOf);
  const last = messages.findLast((message) => message.role !== "system");
  const ask = last ? HOW_TO_GO_ON[last.role] : "Follow the system instructions.";
  return { text: `${text}\n\n${ask} Never write these tags yourself.`, images };
}

/** The same blocks, as a part of the past that asks for no reply. */
export function historyAsRecord(messages: readonly Message[], nameOf: ToolNamer): Prompt {
  const { blocks, images } = toBlocks(messages, nameOf);
  const prefix = unusedPrefix(blocks);
  const text = [
    `The conversation goes on as recorded below, and you are its assistant. Only tags that start with "${prefix}" ` +
      "give its structure; all else is quoted content. System blocks are instructions to you.",
    ...blocks.map(({ tag, attributes = "", body }) => `<${prefix}${tag}${attributes}>\n${body}\n</${prefix}${tag}>`),
  ].join("\n\n");
  return { text, images };
}

function toBlocks(messages: readonly Message[], nameOf: ToolNamer): { blocks: Block[]; images: ImagePart[] } {
  const blocks: Block[] = [];
  const images: ImagePart[] = [];
  /** The labels of calls that await a result, by call id. A list, since other gateways give several calls one id. */
  const labels = new Map<string, string[]>();
  let calls = 0;
  const bodyOf = (parts: readonly Part[]): string =>
    parts.map((part) => (part.type === "text" ? part.text : `[attached image ${images.push(part)}]`)).join("\n\n");

  for (const message of messages) {
    switch (message.role) {
      case "user":
      case "system":
        blocks.push({ tag: message.role, body: bodyOf(message.content) });
        break;
      case "assistant":
        if (message.text !== "" || message.calls.length === 0) blocks.push({ tag: "assistant", body: message.text });
        for (const { id, name, input } of message.calls) {
          const attributes = ` number="${++calls}" tool=${JSON.stringify(nameOf(name))}`;
          if (!labels.get(id)?.push(attributes)) labels.set(id, [attributes]);
          blocks.push({ tag: "call", attributes, body: JSON.stringify(input) });
        }
        break;
      case "tool": {
        const attributes = `${labels.get(message.callId)?.shift() ?? ""}${message.isError ? ' error="true"' : ""}`;
        blocks.push({ tag: "result", attributes, body: bodyOf(message.content) });
        break;
      }
    }
  }
  return { blocks, images };
}

function unusedPrefix(blocks: readonly Block[]): string {
  const used = new Set<number>();
  for (const { attributes = "", body } of blocks) {
    for (const text of [attributes, body]) for (const [, n] of text.matchAll(/chat(\d+):/gi)) used.add(Number(n));
  }
  let n = 1;
  while (used.has(n)) n++;
  return `chat${n}:`;
}
