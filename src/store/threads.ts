import type { Database, ThreadKind } from "./tables.ts";

export interface Retention {
  /** How long a thread is kept after its last use. */
  readonly retentionMs: number;
  /** Caps each kind of thread by itself, so that a cache cannot push out what a client asked us to keep. */
  readonly maxBytes: number;
}

/** Pruning leaves this share of the cap free, and happens again when that much has been written. */
const SLACK = 0.1;

/** Keeps one kind of thread within its retention period and size cap, forgetting the least recently used first. */
export class Threads {
  readonly #db: Database;
  readonly #kind: ThreadKind;
  readonly #retention: Retention;
  #unprunedBytes = 0;

  constructor(db: Database, kind: ThreadKind, retention: Retention) {
    this.#db = db;
    this.#kind = kind;
    this.#retention = retention;
  }

  /** A thread last used before this time is gone, whether or not it has been pruned yet. */
  get horizon(): number {
    return Date.now() - this.#retention.retentionMs;
  }

  /** Adds `bytes` of rows to a thread in one transaction, making the thread if it is not there. */
  async write(id: string, owner: string, bytes: number, insert: (db: Database) => Promise<unknown>): Promise<void> {
    await this.#db.transaction().execute(async (db) => {
      const used_at = Date.now();
      await db
        .insertInto("threads")
        .values({ id, kind: this.#kind, owner, used_at, bytes })
        .onConflict((conflict) =>
          conflict.column("id").doUpdateSet((row) => ({ used_at, bytes: row("threads.bytes", "+", bytes) })),
        )
        .execute();
      await insert(db);
    });
    this.#unprunedBytes += bytes;
    if (this.#unprunedBytes > SLACK * this.#retention.maxBytes) await this.prune();
  }

  async touch(id: string): Promise<void> {
    await this.#db.updateTable("threads").set({ used_at: Date.now() }).where("id", "=", id).execute();
  }

  async prune(): Promise<void> {
    this.#unprunedBytes = 0;
    const ranked = this.#db
      .selectFrom("threads")
      .where("kind", "=", this.#kind)
      .select(({ fn }) => [
        "id",
        "used_at",
        fn
          .sum<number>("bytes")
          .over((window) => window.orderBy("used_at", "desc").orderBy("id"))
          .as("with_newer"),
      ]);
    const keptBytes = Math.floor((1 - SLACK) * this.#retention.maxBytes);
    const unwanted = this.#db
      .selectFrom(ranked.as("ranked"))
      .select("id")
      .where((row) => row("used_at", "<", this.horizon).or("with_newer", ">", keptBytes));
    await this.#db.deleteFrom("threads").where("id", "in", unwanted).execute();
  }
}
