import { digestOf } from "../../core/digest.ts";
import { isOwnCallId } from "../../core/ids.ts";
import type { AssistantMessage, Message } from "../../core/transcript.ts";

/** The digest of a history's first `length` messages. */
export interface Mark {
  readonly length: number;
  readonly digest: string;
}

/** Older marks are not kept: a request that parts from every one of these is rebuilt whole. */
const MAX_MARKS = 32;

/**
 * Identifies a normalised history, and its owner, by a digest chained over every message. What clients rewrite when
 * they echo a reply is left out: the space around its text, and the name and arguments of a call with an id of ours.
 */
export class HistoryDigest {
  /** The places where an earlier reply may have ended, latest first. */
  readonly marks: readonly Mark[];
  readonly #whole: string;

  constructor(owner: string, messages: readonly Message[]) {
    const lastReply = messages.findLastIndex(({ role }) => role === "assistant");
    const ends = messages.flatMap((_, index) => (index === lastReply || endsTurn(messages, index) ? [index] : []));
    const marked = new Set(ends.slice(-MAX_MARKS));
    const marks: Mark[] = [];
    let digest = digestOf(owner);
    messages.forEach((message, index) => {
      digest = digestOf(digest + serialise(message));
      if (marked.has(index)) marks.unshift({ length: index + 1, digest });
    });
    this.marks = marks;
    this.#whole = digest;
  }

  /** The mark that the next request will have, if it is this history and then `reply`. */
  after(reply: Omit<AssistantMessage, "role">): string {
    // An empty reply is dropped from a normalised history.
    if (reply.calls.length === 0 && !reply.text.trim()) return this.#whole;
    return digestOf(this.#whole + serialise({ ...reply, role: "assistant" }));
  }
}

/** A turn ends with an answer or, if the model had nothing to add, with the results of its last calls. */
function endsTurn(messages: readonly Message[], index: number): boolean {
  const message = messages[index];
  const next = messages[index + 1]?.role;
  if (message?.role === "assistant") return message.calls.length === 0;
  return message?.role === "tool" && (next === "user" || next === "system");
}

/** Every text is prefixed with its length, so that no two histories are written alike. */
function serialise(message: Message): string {
  if (message.role === "assistant") {
    const calls = message.calls.map(({ id, name, input }) =>
      isOwnCallId(id) ? `o${field(id)}` : `f${field(id)}${field(name)}${field(JSON.stringify(input))}`,
    );
    return `assistant${field(message.text.trim())}${calls.join("")};`;
  }
  const parts = message.content.map((part) => (part.type === "text" ? `t${field(part.text)}` : `i${field(part.url)}`));
  const role = message.role === "tool" && message.isError ? "error" : message.role;
  return `${role}:${parts.join("")};`;
}

function field(text: string): string {
  return `${text.length}:${text}`;
}
