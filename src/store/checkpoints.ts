import type { Checkpoint, Resume } from "../core/backend.ts";
import type { Database } from "./tables.ts";
import type { Threads } from "./threads.ts";

export interface CheckpointKey {
  /** Of the history, and so of its owner too. */
  readonly digest: string;
  /** Of the system prompt. */
  readonly system: string;
}

export interface SavedCheckpoint extends CheckpointKey {
  readonly conversation: string;
  readonly tokens: number;
}

const BYTES_PER_ROW = 200;

/** A conversation's checkpoints share its blobs, so that each turn stores only what it added. */
export class Checkpoints {
  readonly #db: Database;
  readonly #threads: Threads;
  readonly #scope: string;

  constructor(db: Database, threads: Threads, scope: string) {
    this.#db = db;
    this.#threads = threads;
    this.#scope = scope;
  }

  /** Those of any of these histories, under any system prompt. */
  find(digests: readonly string[]): Promise<readonly SavedCheckpoint[]> {
    return this.#db
      .selectFrom("checkpoints")
      .innerJoin("threads", "threads.id", "thread_id")
      .select(["digest", "system", "thread_id as conversation", "tokens"])
      .where("digest", "in", digests)
      .where("scope", "=", this.#scope)
      .where("used_at", ">=", this.#threads.horizon)
      .execute();
  }

  async resume({ digest, system, conversation }: SavedCheckpoint): Promise<Resume | undefined> {
    await this.#threads.touch(conversation);
    const row = await this.#db
      .selectFrom("checkpoints")
      .select("state")
      .where((where) => where.and({ digest, system, scope: this.#scope, thread_id: conversation }))
      .executeTakeFirst();
    const blobs = this.#db.selectFrom("blobs").select("data").where("thread_id", "=", conversation);
    return row && { state: row.state, blob: async (id) => (await blobs.where("id", "=", id).executeTakeFirst())?.data };
  }

  /** A later checkpoint of the same history takes the place of an earlier one. */
  async save(owner: string, saved: SavedCheckpoint, { state, blobs }: Checkpoint): Promise<void> {
    const { digest, system, conversation: thread_id, tokens } = saved;
    const bytes = [state, ...blobs.values()].reduce((sum, data) => sum + data.length + BYTES_PER_ROW, 0);
    await this.#threads.write(thread_id, owner, bytes, async (db) => {
      for (const [id, data] of blobs) {
        await db
          .insertInto("blobs")
          .values({ thread_id, id, data })
          .onConflict((conflict) => conflict.doNothing())
          .execute();
      }
      await db
        .insertInto("checkpoints")
        .values({ digest, system, scope: this.#scope, thread_id, state, tokens })
        .onConflict((conflict) =>
          conflict.columns(["digest", "scope", "system"]).doUpdateSet({ thread_id, state, tokens }),
        )
        .execute();
    });
  }

  async drop({ digest, system }: CheckpointKey): Promise<void> {
    await this.#db
      .deleteFrom("checkpoints")
      .where((where) => where.and({ digest, system, scope: this.#scope }))
      .execute();
  }
}
