/** What a conversation is made of, whichever API it came by and whichever route it leaves by. */

export type Json = null | boolean | number | string | readonly Json[] | JsonObject;
export type JsonObject = { readonly [key: string]: Json };

export interface TextPart {
  readonly type: "text";
  readonly text: string;
}

export interface ImagePart {
  readonly type: "image";
  /** A base64 `data:` URL, or an http(s) link. Links are fetched before a backend sees the part. */
  readonly url: string;
}

export type Part = TextPart | ImagePart;

export interface Tool {
  readonly name: string;
  readonly description: string;
  readonly inputSchema: JsonObject;
}

export interface ToolCall {
  readonly id: string;
  readonly name: string;
  readonly input: JsonObject;
}

export interface ToolResult {
  readonly content: readonly Part[];
  /** Set only by an explicit flag, never by what the content says. */
  readonly isError: boolean;
}

export interface UserMessage {
  readonly role: "user";
  readonly content: readonly Part[];
}

/** Instructions in mid-history. Those that lead the history are the transcript's `system` instead. */
export interface SystemMessage {
  readonly role: "system";
  readonly content: readonly Part[];
}

/** Past reasoning is not kept: clients echo it in too many forms, and models do without it. */
export interface AssistantMessage {
  readonly role: "assistant";
  readonly text: string;
  readonly calls: readonly ToolCall[];
}

export interface ToolMessage extends ToolResult {
  readonly role: "tool";
  readonly callId: string;
}

export type Message = UserMessage | SystemMessage | AssistantMessage | ToolMessage;

export interface Transcript {
  readonly system: string;
  readonly messages: readonly Message[];
}

export function textPart(text: string): TextPart {
  return { type: "text", text };
}

/** The text of some parts, a paragraph each, without their images. */
export function textOf(parts: readonly Part[]): string {
  return parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n\n");
}

export const MAX_IMAGE_MIB = 20;

export function inlineImage(mediaType: string, base64: string): ImagePart {
  return { type: "image", url: `data:${mediaType};base64,${base64}` };
}

/** The inverse of `inlineImage`. */
export function imageData({ url }: ImagePart): { readonly mediaType: string; readonly base64: string } {
  return { mediaType: url.slice("data:".length, url.indexOf(";")), base64: url.slice(url.indexOf(",") + 1) };
}
