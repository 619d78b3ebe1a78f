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

/** What a backend is given. */
export type Part = TextPart | ImagePart;

/** A file of any kind. What it really is, is told from its bytes. */
export interface FilePart {
  readonly type: "file";
  /** Empty if the client gave none. */
  readonly mediaType: string;
  /** Empty if the client gave none. */
  readonly name: string;
  /** Base64, or an http(s) link. */
  readonly data: string;
  /** Where it is in the request, as a path such as `messages[2].content[0]`. */
  readonly field: string;
}

/** Content of a kind that cannot be passed on, or that is malformed. */
export interface UnsupportedPart {
  readonly type: "unsupported";
  /** The client's word for it, such as `input_audio`. The model is told this, and no more. */
  readonly kind: string;
  readonly field: string;
  /** What a refusal says after the field. */
  readonly problem: string;
}

/** What a client sends beside text. The gateway turns each into a `Part`, or refuses it by its field. */
export type Attachment = (ImagePart & { readonly field?: string }) | FilePart | UnsupportedPart;

export type ClientPart = TextPart | Attachment;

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

export interface ToolResult<P = Part> {
  readonly content: readonly P[];
  /** Set only by an explicit flag, never by what the content says. */
  readonly isError: boolean;
}

export interface UserMessage<P = Part> {
  readonly role: "user";
  readonly content: readonly P[];
}

/** Instructions in mid-history. Those that lead the history are the transcript's `system` instead. */
export interface SystemMessage<P = Part> {
  readonly role: "system";
  readonly content: readonly P[];
}

/** Past reasoning is not kept: clients echo it in too many forms, and models do without it. */
export interface AssistantMessage {
  readonly role: "assistant";
  readonly text: string;
  readonly calls: readonly ToolCall[];
}

export interface ToolMessage<P = Part> extends ToolResult<P> {
  readonly role: "tool";
  readonly callId: string;
}

export type Message<P = Part> = UserMessage<P> | SystemMessage<P> | AssistantMessage | ToolMessage<P>;

/** A message as a client sent it. */
export type ClientMessage = Message<ClientPart>;

export interface Transcript<P = Part> {
  readonly system: string;
  readonly messages: readonly Message<P>[];
}

export function textPart(text: string): TextPart {
  return { type: "text", text };
}

/** The text of some parts, a paragraph each, without their attachments. */
export function textOf(parts: readonly ClientPart[]): string {
  return parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n\n");
}

export const MAX_IMAGE_MIB = 20;
export const MAX_FILE_MIB = 32;

/** Whether an image's `url`, or a file's `data`, has yet to be fetched. */
export function isLink(source: string): boolean {
  return /^https?:/i.test(source);
}

export function inlineImage(mediaType: string, base64: string): ImagePart {
  return { type: "image", url: `data:${mediaType};base64,${base64}` };
}

/** The inverse of `inlineImage`. */
export function imageData({ url }: ImagePart): { readonly mediaType: string; readonly base64: string } {
  return { mediaType: url.slice("data:".length, url.indexOf(";")), base64: url.slice(url.indexOf(",") + 1) };
}
