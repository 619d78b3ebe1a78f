import { digestOf } from "../../core/digest.ts";
import { isOwnCallId } from "../../core/ids.ts";
import { withoutReasoning } from "../../core/normalise.ts";
import type { AssistantMessage, ClientMessage, ClientPart, ToolCall } from "../../core/transcript.ts";

/** Identifies a history without what clients change from one request to the next: foreign call ids and reminders. */
export interface Outline {
  readonly digest: string;
  /** A short digest of each reminder and its place. */
  readonly reminders: readonly string[];
}

/** What a checkpoint of a history is stored under. */
export interface HistoryKey {
  readonly digest: string;
  readonly outline: Outline;
}

const REMINDER = /^\s*<system-reminder>/;
const REMINDER_END = "</system-reminder>";
const REMINDER_DIGEST_LENGTH = 16;

/**
 * Identifies each prefix of a normalised history, and its owner, by digests chained over every message. What clients
 * rewrite when they echo a reply is left out: the space around its text, and the name and arguments of a call with an
 * id of ours. The digests are stored, so how a message is written here must never change.
 */
export class HistoryDigest {
  readonly #messages: readonly ClientMessage[];
  /** By the length of the prefix. The exact ones are worked out on demand, from where the two begin to differ. */
  readonly #outlines: string[];
  readonly #exact: string[];
  readonly #reminders: { readonly index: number; readonly digest: string }[] = [];

  constructor(owner: string, messages: readonly ClientMessage[]) {
    let digest = digestOf(owner);
    let isExact = true;
    this.#messages = messages;
    this.#outlines = [digest];
    this.#exact = [digest];
    messages.forEach((message, index) => {
      const outlined = this.#outline(message, index, digest);
      if (outlined) digest = digestOf(digest + serialise(outlined));
      this.#outlines.push(digest);
      isExact &&= outlined === message;
      if (isExact) this.#exact.push(digest);
    });
  }

  outlineAt(length: number): Outline {
    const reminders = this.#reminders.filter(({ index }) => index < length).map(({ digest }) => digest);
    return { digest: this.#outlines[length] as string, reminders };
  }

  keyAt(length: number): HistoryKey {
    for (const message of this.#messages.slice(this.#exact.length - 1, length)) {
      this.#exact.push(digestOf(this.#exact.at(-1) + serialise(message)));
    }
    return { digest: this.#exact[length] as string, outline: this.outlineAt(length) };
  }

  /** The key that the next request will have, if it is this history and then an answer with this text. */
  keyAfter(answer: string): HistoryKey {
    const { digest, outline } = this.keyAt(this.#messages.length);
    const text = withoutReasoning(answer);
    // An empty reply is dropped from a normalised history.
    if (!text.trim()) return { digest, outline };
    const reply = serialise({ role: "assistant", text, calls: [] });
    return { digest: digestOf(digest + reply), outline: { ...outline, digest: digestOf(outline.digest + reply) } };
  }

  /** The length of the longest prefix that may continue from a history with this outline, or -1. */
  lengthOf(earlier: Outline): number {
    const length = this.#outlines.lastIndexOf(earlier.digest);
    return length >= 0 && keepsTo(this.outlineAt(length), earlier.reminders) ? length : -1;
  }

  /** Gives the same object if nothing is left out, and nothing for a message that is only reminders. */
  #outline(message: ClientMessage, index: number, before: string): ClientMessage | undefined {
    if (message.role === "assistant") return withoutForeignIds(message);
    if (message.role !== "user" || !message.content.some(isReminder)) return message;
    const content: ClientPart[] = [];
    for (const part of message.content) {
      if (!isReminder(part)) content.push(part);
      else {
        const digest = digestOf(before + content.length + serialisePart(part)).slice(0, REMINDER_DIGEST_LENGTH);
        this.#reminders.push({ index, digest });
      }
    }
    return content.length > 0 ? { ...message, content } : undefined;
  }
}

/** Whether a history has only reminders that the model saw. It may have dropped some, and may not add or change any. */
export function keepsTo({ reminders }: Outline, seen: readonly string[]): boolean {
  let at = 0;
  for (const reminder of seen) if (reminder === reminders[at]) at++;
  return at === reminders.length;
}

function isReminder(part: ClientPart): boolean {
  if (part.type !== "text" || !REMINDER.test(part.text)) return false;
  return part.text.indexOf(REMINDER_END) === part.text.trimEnd().length - REMINDER_END.length;
}

function withoutForeignIds(message: AssistantMessage): AssistantMessage {
  if (message.calls.every(({ id }) => isOwnCallId(id))) return message;
  return { ...message, calls: message.calls.map((call) => (isOwnCallId(call.id) ? call : { ...call, id: "" })) };
}

/** Every text is prefixed with its length, so that no two histories are written alike. */
function serialise(message: ClientMessage): string {
  if (message.role === "assistant")
    return `assistant${field(message.text.trim())}${message.calls.map(serialiseCall).join("")};`;
  const role = message.role === "tool" && message.isError ? "error" : message.role;
  return `${role}:${message.content.map(serialisePart).join("")};`;
}

function serialiseCall({ id, name, input }: ToolCall): string {
  return isOwnCallId(id) ? `o${field(id)}` : `f${field(id)}${field(name)}${field(JSON.stringify(input))}`;
}

function serialisePart(part: ClientPart): string {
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
