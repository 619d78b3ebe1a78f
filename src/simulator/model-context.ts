import { randomUUID } from "node:crypto";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { estimateText } from "../core/usage.ts";
import { blobId } from "../wire/blob.ts";
import { ConversationStateSchema } from "../wire/gen/agent/v1/conversation_pb.ts";
import { checkMessageSize, checkSeededCount } from "./limits.ts";
import type { Link } from "./link.ts";
import { decodeRoot, encodeRoot, type Root } from "./root-message.ts";
import type { Call, CallResult, Content, HistoryEntry } from "./types.ts";

const TOKENS_PER_IMAGE = 1200;

/**
 * The time between two purges of conversations. The simulator stores none, so to forget them it stamps each message
 * that it writes with the current generation, and after a purge accepts no other.
 */
export class Generation {
  readonly id = randomUUID();
  readonly purged: boolean;

  constructor(purged: boolean) {
    this.purged = purged;
  }
}

/** What the model sees, and its round trip through the client's blobs. */
export class ModelContext {
  readonly entries: HistoryEntry[] = [];
  /** An estimate, kept up as entries grow. */
  tokens = 0;

  readonly #link: Link;
  readonly #generation: Generation;
  #rootIds: Uint8Array[] = [];
  /** How many entries the root blobs hold. */
  #saved = 0;
  /** The last entry, while the model may add to it. */
  #reply: { readonly role: "assistant"; text: string; readonly calls: Call[] } | undefined;
  readonly #unanswered = new Set<string>();
  #heldMessages: Content[] = [];

  constructor(link: Link, generation: Generation) {
    this.#link = link;
    this.#generation = generation;
  }

  async load(state: Uint8Array): Promise<void> {
    this.#rootIds = rootIdsOf(state);
    const roots = await Promise.all(this.#rootIds.map((id) => this.#fetch(id)));
    const seeded = roots.filter((root) => root.generation === undefined);
    checkSeededCount(seeded.length);
    for (const entry of seeded.flatMap((root) => root.entries)) checkMessageSize(entry.text);
    const generation = roots.findLast((root) => root.generation !== undefined)?.generation;
    if (this.#generation.purged && generation !== undefined && generation !== this.#generation.id) {
      throw new ConnectError("Conversation not found.", Code.NotFound);
    }
    for (const entry of roots.flatMap((root) => root.entries)) this.#add(entry);
    this.#saved = this.entries.length;
  }

  /** Stores what is new with the client, and returns the encoded checkpoint. */
  async save(usedTokens: number, maxTokens: number): Promise<Uint8Array> {
    const blobs = this.entries.slice(this.#saved).map((entry) => {
      const blobData = encodeRoot(entry, this.#generation.id);
      return { blobId: blobId(blobData), blobData };
    });
    this.#saved = this.entries.length;
    this.#reply = undefined;
    this.#rootIds = this.#rootIds.concat(blobs.map((blob) => blob.blobId));
    const state = create(ConversationStateSchema, {
      rootMessages: this.#rootIds,
      tokenDetails: { usedTokens, maxTokens },
    });
    await Promise.all(blobs.map((value) => this.#link.kv({ case: "setBlob", value })));
    return toBinary(ConversationStateSchema, state);
  }

  /** Adds a user's message. While calls are open, it waits for the last of their results. */
  addUser(content: Content): void {
    if (this.#unanswered.size > 0) this.#heldMessages.push(content);
    else this.#add({ role: "user", ...content });
  }

  addText(text: string): void {
    this.#openReply().text += text;
    this.tokens += estimateText(text);
  }

  addCall(call: Call): void {
    if (this.#unanswered.has(call.id)) return;
    this.#unanswered.add(call.id);
    this.#openReply().calls.push(call);
    this.tokens += estimateText(callText(call));
  }

  addResult({ id, name }: Call, result: CallResult): void {
    if (!this.#unanswered.delete(id)) return;
    this.#add({ role: "tool", callId: id, name, ...result });
    if (this.#unanswered.size > 0) return;
    for (const content of this.#heldMessages) this.addUser(content);
    this.#heldMessages = [];
  }

  #openReply(): { text: string; readonly calls: Call[] } {
    if (!this.#reply) {
      this.#reply = { role: "assistant", text: "", calls: [] };
      this.entries.push(this.#reply);
    }
    return this.#reply;
  }

  #add(entry: HistoryEntry): void {
    this.#reply = undefined;
    this.entries.push(entry);
    this.tokens += estimateText(entryText(entry)) + ("images" in entry ? entry.images.length * TOKENS_PER_IMAGE : 0);
  }

  async #fetch(id: Uint8Array): Promise<Root> {
    const reply = await this.#link.kv({ case: "getBlob", value: { blobId: id } });
    const data = reply.case === "getBlob" ? reply.value.blobData : undefined;
    const name = Buffer.from(id.subarray(0, 32)).toString("hex");
    if (!data) throw new ConnectError(`Blob not found: ${name}`, Code.NotFound);
    if (!blobId(data).equals(id)) throw new ConnectError(`Blob ${name} does not match its id.`, Code.InvalidArgument);
    return decodeRoot(data);
  }
}

export function entryText(entry: HistoryEntry): string {
  if (entry.role !== "assistant") return entry.text;
  return [entry.text, ...entry.calls.map(callText)].filter(Boolean).join("\n");
}

export function callText({ name, args }: Call): string {
  return `${name} ${JSON.stringify(args)}`;
}

function rootIdsOf(state: Uint8Array): Uint8Array[] {
  try {
    return fromBinary(ConversationStateSchema, state).rootMessages;
  } catch {
    throw new ConnectError("The conversation state is malformed.", Code.InvalidArgument);
  }
}
