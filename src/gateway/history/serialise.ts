// How a message is written for its digest. Digests are stored, so this must never change.
import { isOwnCallId } from "../../core/ids.ts";
import type { ClientMessage, ClientPart, ToolCall } from "../../core/transcript.ts";

/** Every text is prefixed with its length, so that no two histories are written alike. */
export function serialise(message: ClientMessage): string {
  if (message.role === "assistant")
    return `assistant${field(message.text.trim())}${message.calls.map(serialiseCall).join("")};`;
  const role = message.role === "tool" && message.isError ? "error" : message.role;
  return `${role}:${message.content.map(serialisePart).join("")};`;
}

function serialiseCall({ id, name, input }: ToolCall): string {
  return isOwnCallId(id) ? `o${field(id)}` : `f${field(id)}${field(name)}${field(JSON.stringify(input))}`;
}

export function serialisePart(part: ClientPart): string {
  switch (part.type) {
    case "text":
      return `t${field(part.text)}`;
    case "image":
      return `i${field(part.url)}`;
    // A file stands for itself, whatever was made of it.
    case "file":
      return `d${field(part.mediaType)}${field(part.name)}${field(part.data)}`;
    case "unsupported":
      return `u${field(part.kind)}`;
  }
}

function field(text: string): string {
  return `${text.length}:${text}`;
}

/** How many messages two histories begin with that are sure to be written alike. */
export function sharedLength(earlier: readonly ClientMessage[], messages: readonly ClientMessage[]): number {
  const differs = earlier.findIndex((message, index) => !isSame(message, messages[index]));
  return differs < 0 ? earlier.length : differs;
}

function isSame(a: ClientMessage, b: ClientMessage | undefined): boolean {
  if (a.role === "assistant") return b?.role === a.role && a.text === b.text && areSame(a.calls, b.calls, isSameCall);
  if (a.role === "tool" && b?.role === "tool" && a.isError !== b.isError) return false;
  return b?.role === a.role && areSame(a.content, b.content, isSamePart);
}

function areSame<T>(a: readonly T[], b: readonly T[], isSameItem: (a: T, b: T) => boolean): boolean {
  return a.length === b.length && a.every((item, index) => isSameItem(item, b[index] as T));
}

function isSameCall(a: ToolCall, b: ToolCall): boolean {
  return a.id === b.id && (isOwnCallId(a.id) || serialiseCall(a) === serialiseCall(b));
}

function isSamePart(a: ClientPart, b: ClientPart): boolean {
  return a.type === "text" && b.type === "text" ? a.text === b.text : serialisePart(a) === serialisePart(b);
}
