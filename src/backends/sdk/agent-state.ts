import { fromBinary } from "@bufbuild/protobuf";
import type { LocalAgentDocument, LocalAgentRunDocument } from "@cursor/sdk";
import { z } from "zod";
import type { Checkpoint, Resume, RunEvent } from "../../core/backend.ts";
import { CaretgateError } from "../../core/error.ts";
import { ConversationStateSchema } from "../../wire/gen/agent/v1/conversation_pb.ts";

/** A checkpoint's `state`, as JSON. It is stored, so any change but an optional field needs a new version. */
const SavedState = z.object({
  version: z.literal(1),
  root: z.string(),
  metadata: z.record(z.string(), z.unknown()),
  /** The turn's instructions went as its system prompt, so the history may lack them. */
  replacedSystem: z.boolean().optional(),
});

export function lacksInstructions({ state }: Resume): boolean {
  try {
    return readState(state).replacedSystem === true;
  } catch {
    // `fork` reports it.
    return false;
  }
}

function readState(state: Uint8Array): z.infer<typeof SavedState> {
  return SavedState.parse(JSON.parse(new TextDecoder().decode(state)));
}

/** All that the SDK stores for one agent. It lives for one run. */
export class AgentState {
  readonly agentId: string;
  readonly runs = new Map<string, LocalAgentRunDocument>();
  readonly #resume: Resume | undefined;
  readonly #emit: (event: RunEvent) => void;
  readonly #added = new Map<string, Uint8Array>();
  /** A cache of the resumed checkpoint's blobs, since the SDK reads the whole history again at each checkpoint. */
  readonly #inherited = new Map<string, Uint8Array>();
  readonly #missing = new Set<string>();
  readonly #rewritten = new Set<string>();
  #agent: LocalAgentDocument | undefined;
  #root: string | undefined;
  #earlierTokens = 0;

  constructor(agentId: string, resume: Resume | undefined, emit: (event: RunEvent) => void) {
    this.agentId = agentId;
    this.#resume = resume;
    this.#emit = emit;
  }

  get agent(): LocalAgentDocument | undefined {
    return this.#agent;
  }

  /** The size of the context at the checkpoint that this conversation was forked from. */
  get earlierTokens(): number {
    return this.#earlierTokens;
  }

  /** Whether a blob was asked for in vain. The SDK also looks for each blob that it is about to write. */
  get lacksBlobs(): boolean {
    return this.#missing.size > 0;
  }

  /** Whether upstream has stored anything. */
  get grew(): boolean {
    return this.#added.size > 0;
  }

  /** Makes the agent row that the SDK resumes. */
  async fork(state: Uint8Array, cwd: string): Promise<void> {
    try {
      const { root, metadata } = readState(state);
      const bytes = await this.readBlob(root);
      if (!bytes) throw new Error("The root blob is missing.");
      this.#earlierTokens = fromBinary(ConversationStateSchema, bytes).tokenDetails?.usedTokens ?? 0;
      const now = Date.now();
      this.#agent = {
        agentId: this.agentId,
        cwd,
        status: "idle",
        createdAt: now,
        updatedAt: now,
        latestCheckpoint: { schemaVersion: 1, rootBlobId: root },
        sdkMetadata: metadata,
      };
    } catch (cause) {
      throw new CaretgateError("conversation_lost", "The saved conversation cannot be read.", { cause });
    }
  }

  saveAgent(agent: LocalAgentDocument): void {
    const previous = this.#agent?.latestCheckpoint?.rootBlobId;
    this.#agent = agent;
    const root = agent.latestCheckpoint?.rootBlobId;
    const bytes =
      root === undefined || root === previous ? undefined : (this.#added.get(root) ?? this.#inherited.get(root));
    if (root === undefined || bytes === undefined) return;
    // Each root lists the whole history, so keeping them all would take quadratic space. One that was written
    // twice may also be a blob of upstream's own.
    if (previous !== undefined && !this.#rewritten.has(previous)) this.#added.delete(previous);
    this.#root = root;
    const { usedTokens = 0, maxTokens = 0 } = fromBinary(ConversationStateSchema, bytes).tokenDetails ?? {};
    if (usedTokens > 0 || maxTokens > 0) this.#emit({ type: "context", used: usedTokens, window: maxTokens });
  }

  async readBlob(id: string): Promise<Uint8Array | undefined> {
    const known = this.#added.get(id) ?? this.#inherited.get(id);
    if (known || !this.#resume) return known;
    this.#missing.add(id);
    const bytes = await this.#resume.blob(id);
    if (bytes) {
      this.#missing.delete(id);
      this.#inherited.set(id, bytes);
    }
    return bytes;
  }

  writeBlob(id: string, bytes: Uint8Array): void {
    this.#missing.delete(id);
    if (this.#added.has(id)) this.#rewritten.add(id);
    if (!this.#inherited.has(id)) this.#added.set(id, bytes);
  }

  /** Notes that the turn has moved on from the state that upstream last saved. */
  advance(): void {
    this.#root = undefined;
  }

  /** The turn's checkpoint, or `undefined` if the turn went on after upstream last saved its state. */
  checkpoint(replacedSystem: boolean | undefined): Checkpoint | undefined {
    if (this.#root === undefined) return undefined;
    const saved: z.infer<typeof SavedState> = {
      version: 1,
      root: this.#root,
      metadata: this.#agent?.sdkMetadata ?? {},
      replacedSystem,
    };
    return { state: Buffer.from(JSON.stringify(saved)), blobs: new Map(this.#added) };
  }
}
