import type { Commits } from "./database/commits.ts";
import { type Prepared, prepare } from "./database/prepared.ts";
import type { Database, GroupKind, Tables } from "./database/tables.ts";

export interface Retention {
  /** How long a group is kept after its last use. */
  readonly retentionMs: number;
  /** Caps each kind of group by itself, so that a cache cannot push out what a client asked us to keep. */
  readonly maxBytes: number;
}

/** Pruning leaves this share of the cap free, and happens again when that much has been written. */
const SLACK = 0.1;

/**
 * A retention group is rows that are kept and deleted together, such as the checkpoints of one conversation. This keeps
 * one kind of group within its retention period and size cap, forgetting the least recently used first.
 */
export class RetentionGroups {
  readonly #db: Database;
  readonly #commits: Commits;
  readonly #kind: GroupKind;
  readonly #retention: Retention;
  readonly #grow: Prepared<Omit<Tables["threads"], "kind">>;
  readonly #touch: Prepared<Pick<Tables["threads"], "id" | "used_at">>;
  #unprunedBytes = 0;

  constructor(db: Database, commits: Commits, kind: GroupKind, retention: Retention) {
    this.#db = db;
    this.#commits = commits;
    this.#kind = kind;
    this.#retention = retention;
    this.#grow = prepare(db, ({ id, owner, used_at, bytes }) =>
      db
        .insertInto("threads")
        .values({ id, kind, owner, used_at, bytes })
        .onConflict((conflict) =>
          conflict.column("id").doUpdateSet((row) => ({ used_at, bytes: row("threads.bytes", "+", bytes) })),
        ),
    );
    this.#touch = prepare(db, ({ id, used_at }) => db.updateTable("threads").set({ used_at }).where("id", "=", id));
  }

  /** A group last used before this time is gone, whether or not it has been pruned yet. */
  get horizon(): number {
    return Date.now() - this.#retention.retentionMs;
  }

  /** Adds `bytes` of rows to a group in one transaction, making the group if it is not there. */
  async write(id: string, owner: string, bytes: number, insert: (db: Database) => Promise<unknown>): Promise<void> {
    await this.#commits.now(async (db) => {
      await this.#grow({ id, owner, used_at: Date.now(), bytes }, db);
      await insert(db);
    });
    this.#unprunedBytes += bytes;
    if (this.#unprunedBytes > SLACK * this.#retention.maxBytes) await this.prune();
  }

  /** Counts as a use. If that cannot be written, the group is only forgotten a little sooner. */
  touch(id: string): void {
    const used_at = Date.now();
    this.#commits.withNext((db) => this.#touch({ id, used_at }, db)).catch(() => {});
  }

  async prune(): Promise<void> {
    this.#unprunedBytes = 0;
    await this.#commits.flush();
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
