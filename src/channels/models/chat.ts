import type { Prompt } from "../../core/dialect.ts";
import { digestOf } from "../../core/digest.ts";
import { invalidField } from "../../core/error.ts";
import { normalise } from "../../core/normalise.ts";
import { type AssistantMessage, type ClientPart, textOf, type UserMessage } from "../../core/transcript.ts";
import { estimateText } from "../../core/usage.ts";
import { isReminder } from "../../gateway/history/digest.ts";
import type { Bookmark } from "../../store/bookmarks.ts";

type Said = UserMessage<ClientPart> | AssistantMessage;

/** How many messages in a row the user may have left without a reply, and still be in the same session. */
const MAX_UNANSWERED = 16;
const FOLDED_REASONING = /^\s*(?:<details type="reasoning".*?<\/details>\s*)+/s;

/**
 * What the user and the assistant have said in a request's history. The rest is the client's own affair, and changes
 * between requests: its system prompt, reminders, calls to its own tools, and which old images it keeps.
 */
export class Chat {
  readonly messages: readonly Said[];
  /** Where the messages after the last reply begin. */
  readonly firstNewIndex: number;
  /** A digest of the new messages with their attachments, and of the form that the answer is to have. */
  readonly asked: string;
  /** By the length of the prefix. They are stored, so how they are made must not change. */
  readonly #digests: string[];

  /** `scope` keeps the chats of different callers and agents apart. */
  constructor(scope: string, prompt: Prompt) {
    this.messages = saidIn(prompt);
    this.firstNewIndex = this.messages.findLastIndex(({ role }) => role === "assistant") + 1;
    if (this.firstNewIndex === this.messages.length)
      throw invalidField("messages", "an agent answers only a history that ends with a message from the user");
    const withoutFields = (key: string, value: unknown): unknown => (key === "field" ? undefined : value);
    this.asked = digestOf(
      JSON.stringify([this.messages.slice(this.firstNewIndex), prompt.answerSchema], withoutFields),
    );
    this.#digests = [digestOf(scope)];
    for (const message of this.messages) {
      const text = message.role === "user" ? textOf(message.content).trim() : withoutSpace(message.text);
      this.#digests.push(digestOf(`${this.#digests.at(-1)} ${message.role} ${text}`));
    }
  }

  get digest(): string {
    return this.#digests.at(-1) as string;
  }

  /** Those of the requests that this one may repeat or follow. */
  get candidates(): string[] {
    const beforeReply = this.#digests[this.firstNewIndex - 1] ?? [];
    return this.#digests
      .slice(this.firstNewIndex + 1)
      .slice(-MAX_UNANSWERED)
      .concat(beforeReply);
  }

  estimateTokens(): number {
    const texts = this.messages.map((message) => (message.role === "user" ? textOf(message.content) : message.text));
    return texts.reduce((sum, text) => sum + estimateText(text), 0);
  }

  repeats({ digest, progress }: Bookmark): boolean {
    return digest === this.digest && progress.asked === this.asked;
  }

  /** How many of the messages a bookmark's session has had, if this request follows on from it. */
  lengthAt({ digest, progress: { reply } }: Bookmark): number | undefined {
    const length = this.#digests.lastIndexOf(digest);
    const next = this.messages[length];
    if (!next) return undefined;
    const echoed = next.role === "assistant" ? withoutSpace(next.text) : "";
    const sent = withoutSpace(reply?.text ?? "");
    // Of a reply that was broken off, the client may have kept any part.
    const fits = !reply || (reply.ending === "broken" ? sent.startsWith(echoed) : sent === echoed);
    return fits ? Math.max(length, this.firstNewIndex) : undefined;
  }
}

function saidIn(prompt: Prompt): Said[] {
  const said: Said[] = [];
  // An empty history would be given a message of the gateway's own.
  if (!prompt.messages.some(({ role }) => role === "user")) return said;
  for (const message of normalise(prompt).messages) {
    if (message.role === "user") {
      const content = message.content.filter((part) => !isReminder(part) && (part.type !== "text" || part.text.trim()));
      if (content.length > 0) said.push({ role: "user", content });
    } else if (message.role === "assistant") {
      // Responses gives a reply as several messages if reasoning came between its parts.
      const earlier = said.at(-1)?.role === "assistant" ? (said.pop() as AssistantMessage).text : "";
      said.push({ role: "assistant", text: earlier + message.text.replace(FOLDED_REASONING, ""), calls: [] });
    }
  }
  return said;
}

/** Clients trim a reply, and join its parts in their own ways. */
function withoutSpace(text: string): string {
  return text.replace(/\s+/g, "");
}
