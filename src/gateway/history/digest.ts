import { digestOf } from "../../core/digest.ts";
import { isOwnCallId } from "../../core/ids.ts";
import { withoutReasoning } from "../../core/normalise.ts";
import type { AssistantMessage, ClientMessage, ClientPart } from "../../core/transcript.ts";
import { serialise, serialisePart, sharedLength } from "./serialise.ts";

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
const SIZE_OF_VALUE = 32;

/**
 * Identifies each prefix of a normalised history, and its owner, by digests chained over every message. What clients
 * rewrite when they echo a reply is left out: the space around its text, and the name and arguments of a call with an
 * id of ours.
 */
export class HistoryDigest {
  readonly #messages: readonly ClientMessage[];
  /** By the length of the prefix. The exact ones are worked out on demand, from where the two begin to differ. */
  readonly #outlines: string[];
  readonly #exact: string[];
  readonly #sizes: number[];
  readonly #reminders: { readonly index: number; readonly digest: string }[];

  /** The messages that this history begins with, as `earlier` does, are only compared and not digested again. */
  constructor(owner: string, messages: readonly ClientMessage[], earlier?: HistoryDigest) {
    const root = digestOf(owner);
    const known = earlier && earlier.#outlines[0] === root ? earlier : undefined;
    const shared = known ? sharedLength(known.#messages, messages) : 0;
    // Keeping the earlier copies lets the new ones be collected while they are young.
    this.#messages = known ? [...known.#messages.slice(0, shared), ...messages.slice(shared)] : messages;
    this.#outlines = known ? known.#outlines.slice(0, shared + 1) : [root];
    this.#exact = known ? known.#exact.slice(0, shared + 1) : [root];
    this.#sizes = known ? known.#sizes.slice(0, shared + 1) : [0];
    this.#reminders = known ? known.#reminders.filter(({ index }) => index < shared) : [];

    let digest = this.#outlines[shared] as string;
    let isExact = this.#exact[shared] === digest;
    for (let index = shared; index < messages.length; index++) {
      const message = messages[index] as ClientMessage;
      const outlined = this.#outline(message, index, digest);
      if (outlined) digest = digestOf(digest + serialise(outlined));
      this.#outlines.push(digest);
      this.#sizes.push(this.size + sizeOf(message));
      isExact &&= outlined === message;
      if (isExact) this.#exact.push(digest);
    }
  }

  /** Roughly the memory that it holds on to, in characters. */
  get size(): number {
    return this.#sizes.at(-1) as number;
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

export function isReminder(part: ClientPart): boolean {
  if (part.type !== "text" || !REMINDER.test(part.text)) return false;
  return part.text.indexOf(REMINDER_END) === part.text.trimEnd().length - REMINDER_END.length;
}

function withoutForeignIds(message: AssistantMessage): AssistantMessage {
  if (message.calls.every(({ id }) => isOwnCallId(id))) return message;
  return { ...message, calls: message.calls.map((call) => (isOwnCallId(call.id) ? call : { ...call, id: "" })) };
}

function sizeOf(value: unknown): number {
  if (typeof value === "string") return SIZE_OF_VALUE + value.length;
  let size = SIZE_OF_VALUE;
  if (Array.isArray(value)) for (const item of value) size += sizeOf(item);
  else for (const key in value as object) size += key.length + sizeOf((value as Record<string, unknown>)[key]);
  return size;
}
