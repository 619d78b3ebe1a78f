import type { Checkpoint, Resume } from "../core/backend.ts";
import { type Prepared, prepare } from "./database/prepared.ts";
import type { Database, Tables } from "./database/tables.ts";
import type { RetentionGroups } from "./retention-groups.ts";

export interface CheckpointKey {
  /** Of the history, and so of its owner too. */
  readonly digest: string;
  /** Of the system prompt. */
  readonly system: string;
  /** A looser identity of the history, by which `list` finds it too. */
  readonly outline?: { readonly digest: string; readonly reminders: readonly string[] };
}

export interface NewCheckpointKey extends CheckpointKey {
  /** The conversation that this one takes over from, because the system prompt has changed. */
  readonly replaces?: string | undefined;
}

export type CheckpointListing = Required<CheckpointKey> & Pick<SavedCheckpoint, "conversation">;

export interface SavedCheckpoint extends CheckpointKey {
  readonly conversation: string;
  readonly tokens: number;
  /** The id by which upstream knows the conversation. The first release kept none. */
  readonly upstreamId?: string | null;
}

export interface FoundCheckpoint extends SavedCheckpoint {
  readonly resume: Resume;
}

const BYTES_PER_ROW = 200;

/** A conversation's checkpoints share its blobs, so that each turn stores only what it added. */
export class Checkpoints {
  readonly #db: Database;
  readonly #groups: RetentionGroups;
  readonly #scope: string;
  readonly #find: Prepared<{ digest: string; horizon: number }, SavedCheckpoint & Pick<Resume, "state">>;
  readonly #blob: Prepared<Omit<Tables["blobs"], "data">, Pick<Tables["blobs"], "data">>;
  readonly #addBlob: Prepared<Tables["blobs"]>;
  readonly #add: Prepared<Omit<Tables["checkpoints"], "scope">>;

  constructor(db: Database, groups: RetentionGroups, scope: string) {
    this.#db = db;
    this.#groups = groups;
    this.#scope = scope;
    this.#find = prepare(db, ({ digest, horizon }) =>
      db
        .selectFrom("checkpoints")
        .innerJoin("threads", "threads.id", "thread_id")
        .select(["digest", "system", "thread_id as conversation", "upstream_id as upstreamId", "tokens", "state"])
        .where("digest", "=", digest)
        .where("scope", "=", scope)
        .where("used_at", ">=", horizon),
    );
    this.#blob = prepare(db, ({ thread_id, id }) =>
      db.selectFrom("blobs").select("data").where("thread_id", "=", thread_id).where("id", "=", id),
    );
    this.#addBlob = prepare(db, ({ thread_id, id, data }) =>
      db
        .insertInto("blobs")
        .values({ thread_id, id, data })
        .onConflict((conflict) => conflict.doNothing()),
    );
    this.#add = prepare(db, ({ digest, system, thread_id, state, tokens, upstream_id, outline, reminders }) =>
      db
        .insertInto("checkpoints")
        .values({ digest, system, scope, thread_id, state, tokens, upstream_id, outline, reminders })
        .onConflict((conflict) =>
          conflict.columns(["digest", "scope", "system"]).doUpdateSet({ thread_id, state, tokens, upstream_id }),
        ),
    );
  }

  /** Gives `other_system` if the history has checkpoints, but only under other system prompts. */
  async find({ digest, system }: CheckpointKey): Promise<FoundCheckpoint | "other_system" | undefined> {
    const rows = await this.#find({ digest, horizon: this.#groups.horizon });
    const match = rows.find((row) => row.system === system);
    if (!match) return rows.length > 0 ? "other_system" : undefined;
    const { state, ...saved } = match;
    const thread_id = saved.conversation;
    this.#groups.touch(thread_id);
    return { ...saved, resume: { state, blob: async (id) => (await this.#blob({ thread_id, id }))[0]?.data } };
  }

  /** The keys of the checkpoints that have one of these as their digest, or as that of their outline. */
  async list(digests: readonly string[]): Promise<CheckpointListing[]> {
    const rows = await this.#db
      .selectFrom("checkpoints")
      .select(["digest", "system", "thread_id", "outline", "reminders"])
      .where((row) => row("digest", "in", digests).or("outline", "in", digests))
      .where("scope", "=", this.#scope)
      .execute();
    return rows.map(({ digest, system, thread_id, outline, reminders }) => ({
      digest,
      system,
      conversation: thread_id,
      outline: { digest: outline ?? digest, reminders: reminders?.split(" ") ?? [] },
    }));
  }

  /** A later checkpoint of the same history takes the place of an earlier one. */
  async save(owner: string, saved: SavedCheckpoint & NewCheckpointKey, { state, blobs }: Checkpoint): Promise<void> {
    const { digest, system, conversation: thread_id, tokens, upstreamId: upstream_id = null } = saved;
    const outline = saved.outline && saved.outline.digest !== digest ? saved.outline.digest : null;
    const reminders = saved.outline?.reminders.join(" ") || null;
    const bytes = [state, ...blobs.values()].reduce(
      (sum, data) => sum + data.length + BYTES_PER_ROW,
      reminders?.length ?? 0,
    );
    await this.#groups.write(thread_id, owner, bytes, async (db) => {
      for (const [id, data] of blobs) await this.#addBlob({ thread_id, id, data }, db);
      await this.#add({ digest, system, thread_id, state, tokens, upstream_id, outline, reminders }, db);
      return 0;
    });
    if (saved.replaces && saved.replaces !== thread_id) await this.#groups.supersede(saved.replaces, thread_id);
  }

  async drop({ digest, system }: CheckpointKey): Promise<void> {
    await this.#db
      .deleteFrom("checkpoints")
      .where((where) => where.and({ digest, system, scope: this.#scope }))
      .execute();
  }
}
