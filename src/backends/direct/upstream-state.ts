import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import type { Checkpoint, Resume, RunEvent, RunRequest } from "../../core/backend.ts";
import { CaretgateError } from "../../core/error.ts";
import { blobId } from "../../wire/blob.ts";
import { ConversationStateSchema, type KvServerMessage } from "../../wire/gen/agent/v1/conversation_pb.ts";
import { historyAsPrompt, type Prompt } from "../cursor/history.ts";
import { oversized } from "../cursor/limits.ts";
import type { ToolNamer } from "../cursor/tools.ts";
import type { Outgoing } from "./link.ts";
import { fitting, seed } from "./seed.ts";

/** What a run starts from. */
export interface Opening {
  readonly state: Uint8Array;
  readonly prompt: Prompt;
  /** The size of the context in the state. */
  readonly earlierTokens: number;
  /** Whether the state holds messages that we wrote. */
  readonly isSeeded?: boolean;
}

/** One run's blobs and latest state. A checkpoint's `state` is Cursor's own encoded `ConversationState`. */
export class UpstreamState {
  readonly #resume: Resume | undefined;
  readonly #added = new Map<string, Uint8Array>();
  readonly #inherited = new Set<string>();
  readonly #missing = new Set<string>();
  #state: Uint8Array | undefined;

  constructor(resume: Resume | undefined) {
    this.#resume = resume;
  }

  /** Whether a blob was asked for in vain. */
  get lacksBlobs(): boolean {
    return this.#missing.size > 0;
  }

  open({ messages }: RunRequest, nameOf: ToolNamer): Opening {
    if (!this.#resume) {
      const { roots, prompt } = seed(messages, nameOf);
      fitting(prompt.text);
      const rootMessages = roots.map((root) => this.#add(blobId(root), root));
      const state = toBinary(ConversationStateSchema, create(ConversationStateSchema, { rootMessages }));
      return { state, prompt, earlierTokens: 0, isSeeded: roots.length > 0 };
    }
    // Cursor's own state goes back untouched, so all that follows it must fit one message. A rebuild has more room.
    const prompt = historyAsPrompt(messages, nameOf);
    if (messages.length > 1 && oversized(prompt.text)) {
      throw new CaretgateError("conversation_lost", "Too much has happened since the saved conversation.");
    }
    fitting(prompt.text);
    const { state } = this.#resume;
    try {
      return { state, prompt, earlierTokens: fromBinary(ConversationStateSchema, state).tokenDetails?.usedTokens ?? 0 };
    } catch (cause) {
      throw new CaretgateError("conversation_lost", "The saved conversation cannot be read.", { cause });
    }
  }

  /** A blob is stored at once, so that it is there for a checkpoint that follows in the same chunk. */
  async serve({ id, args }: KvServerMessage): Promise<Outgoing> {
    switch (args.case) {
      case "getBlob": {
        const blobData = await this.#read(hex(args.value.blobId));
        return { case: "kv", value: { id, result: { case: "getBlob", value: { blobData } } } };
      }
      case "setBlob":
        this.#add(args.value.blobId, new Uint8Array(args.value.blobData));
        return { case: "kv", value: { id, result: { case: "setBlob", value: {} } } };
      case undefined:
        return { case: "kv", value: { id } };
    }
  }

  /** Gives how full the context is, if the state says so. */
  save(state: Uint8Array): RunEvent | undefined {
    const { usedTokens = 0, maxTokens = 0 } = fromBinary(ConversationStateSchema, state).tokenDetails ?? {};
    this.#state = state.length > 0 ? new Uint8Array(state) : undefined;
    return usedTokens > 0 || maxTokens > 0 ? { type: "context", used: usedTokens, window: maxTokens } : undefined;
  }

  /** Notes that the turn has moved on from the state that upstream last saved. */
  advance(): void {
    this.#state = undefined;
  }

  /** The turn's checkpoint, or `undefined` if the turn went on after upstream last saved its state. */
  checkpoint(): Checkpoint | undefined {
    return this.#state && { state: this.#state, blobs: this.#added };
  }

  #add(id: Uint8Array, data: Uint8Array): Uint8Array {
    const key = hex(id);
    this.#missing.delete(key);
    if (!this.#inherited.has(key)) this.#added.set(key, data);
    return id;
  }

  async #read(key: string): Promise<Uint8Array | undefined> {
    const added = this.#added.get(key);
    if (added) return added;
    const data = await this.#resume?.blob(key);
    (data ? this.#inherited : this.#missing).add(key);
    return data;
  }
}

function hex(id: Uint8Array): string {
  return Buffer.from(id).toString("hex");
}
