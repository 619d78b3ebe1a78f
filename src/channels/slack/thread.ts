// Writes one turn's messages into a Slack thread.
import type { ReplyContext } from "../../agents/definitions/define-channel.ts";
import { CaretgateError } from "../../core/error.ts";
import { ServiceError } from "../http.ts";
import { piecesOf } from "../wording.ts";
import type { SlackApi } from "./api.ts";
import { type Content, markdown } from "./blocks.ts";

export interface ThreadState {
  /** Where, in the turn's text, the message that is being written starts. */
  from: number;
  /** That message, once it is posted. */
  ts?: string | undefined;
  /** The message of each open approval, and what it says without its buttons. */
  approvals: Record<string, { readonly ts: string; readonly content: Content }>;
}

interface Page {
  readonly messages: readonly { ts: string; metadata?: { event_payload?: { id?: string } } }[];
  readonly response_metadata?: { readonly next_cursor?: string };
}

/** Slack advises 4,000 characters, and refuses much longer blocks. */
const MAX_LENGTH = 3900;

export function threadKey(channel: string, ts: string): string {
  return `${channel}:${ts}`;
}

export class Thread {
  readonly state: ThreadState;
  readonly #api: SlackApi;
  readonly #reply: ReplyContext<ThreadState>;
  readonly #channel: string;
  readonly #ts: string;
  #posted: Promise<Page["messages"]> | undefined;

  constructor(api: SlackApi, reply: ReplyContext<ThreadState>) {
    const [, channel, ts] = /^(\w+):([\d.]+)$/.exec(reply.key ?? "") ?? [];
    if (!channel || !ts) throw new CaretgateError("invalid_request", "The session's key is not like C0123:1700.0001.");
    this.state = reply.state ?? { from: 0, approvals: {} };
    this.#api = api;
    this.#reply = reply;
    this.#channel = channel;
    this.#ts = ts;
  }

  /** Brings the thread up to date with the turn's text, in as many messages as that takes. */
  async write(text = this.#reply.text): Promise<void> {
    const { state } = this;
    for (const piece of piecesOf(text, MAX_LENGTH, state.from)) {
      const content = markdown(piece.text);
      const isBegun = piece.from === state.from && state.ts && (await this.update(state.ts, content));
      if (!isBegun) state.ts = await this.post(`text ${piece.from}`, content);
      state.from = piece.from;
    }
  }

  /** Posts a message below the text so far. Later text goes below it in turn. */
  async interject(name: string, content: Content): Promise<string> {
    await this.write();
    Object.assign(this.state, { from: this.#reply.text.length, ts: undefined });
    return this.post(name, content);
  }

  /** `name` tells the turn's messages apart, so that a second attempt finds what the first one posted. */
  async post(name: string, content: Content): Promise<string> {
    const { turnId, isRetry, signal } = this.#reply;
    const id = `${turnId} ${name}`;
    if (isRetry) this.#posted ??= this.#messages();
    const earlier = (await this.#posted)?.find(({ metadata }) => metadata?.event_payload?.id === id);
    if (earlier && (await this.update(earlier.ts, content))) return earlier.ts;
    const message = {
      ...content,
      channel: this.#channel,
      thread_ts: this.#ts,
      metadata: { event_type: "caretgate_reply", event_payload: { id } },
      // Slack would fetch any link that the model writes, whatever that carries.
      unfurl_links: false,
      unfurl_media: false,
    };
    return (await this.#api<{ ts: string }>("chat.postMessage", message, signal)).ts;
  }

  /** Says whether the message is still there. */
  async update(ts: string, content: Content): Promise<boolean> {
    const args = { ...content, channel: this.#channel, ts };
    return (await this.#api("chat.update", args, this.#reply.signal).catch(unless("message_not_found"))) !== undefined;
  }

  /** An app that may not read the thread risks a second message rather than none. */
  async #messages(): Promise<Page["messages"]> {
    const messages: Page["messages"][number][] = [];
    let cursor: string | undefined;
    do {
      const args = { channel: this.#channel, ts: this.#ts, include_all_metadata: true, limit: 200, cursor };
      const page = await this.#api<Page>("conversations.replies", args, this.#reply.signal).catch(
        unless("missing_scope", "thread_not_found"),
      );
      messages.push(...(page?.messages ?? []));
      cursor = page?.response_metadata?.next_cursor;
    } while (cursor);
    return messages;
  }
}

function unless(...reasons: (string | number)[]): (caught: unknown) => undefined {
  return (caught) => {
    if (!(caught instanceof ServiceError && reasons.includes(caught.reason))) throw caught;
  };
}
