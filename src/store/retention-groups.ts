import type { Commits } from "./database/commits.ts";
import { type Prepared, prepare } from "./database/prepared.ts";
import type { Database, GroupKind, Tables } from "./database/tables.ts";
import { Eviction } from "./eviction.ts";

export interface Retention {
  /** How long a group is kept after its last use. */
  readonly retentionMs: number;
  /** Caps each kind of group by itself, so that a cache cannot push out what a client asked us to keep. */
  readonly maxBytes: number;
}

/** The size is checked again once the room that was left has been written, within these shares of the cap. */
const CHECK_SHARES = { least: 0.01, most: 0.1 };

/** Changes a group's rows, and gives a number of bytes that it has added or freed. */
type Change = (db: Database) => Promise<number>;

/**
 * A retention group is rows that are kept and deleted together, such as the checkpoints of one conversation. This keeps
 * one kind of group within its retention period and size cap, forgetting the least recently used first.
 */
export class RetentionGroups {
  readonly #db: Database;
  readonly #commits: Commits;
  readonly #eviction: Eviction;
  readonly #retention: Retention;
  readonly #grow: Prepared<Pick<Tables["threads"], "id" | "owner" | "used_at" | "bytes">>;
  readonly #touch: Prepared<Pick<Tables["threads"], "id" | "used_at">>;
  /** How much more may be written before the size is checked. */
  #uncheckedBytes: number;
  #pruning: Promise<void> | undefined;

  constructor(db: Database, commits: Commits, kind: GroupKind, retention: Retention) {
    this.#db = db;
    this.#commits = commits;
    this.#eviction = new Eviction(db, commits, kind);
    this.#uncheckedBytes = CHECK_SHARES.most * retention.maxBytes;
    this.#retention = retention;
    this.#grow = prepare(db, ({ id, owner, used_at, bytes }) =>
      db
        .insertInto("threads")
        .values({ id, kind, owner, used_at, bytes })
        .onConflict((conflict) =>
          conflict
            .column("id")
            .doUpdateSet((row) => ({ used_at, successor: null, bytes: row("threads.bytes", "+", bytes) })),
        ),
    );
    this.#touch = prepare(db, ({ id, used_at }) =>
      db.updateTable("threads").set({ used_at, successor: null }).where("id", "=", id),
    );
  }

  /** A group last used before this time is gone, whether or not it has been pruned yet. */
  get horizon(): number {
    return Date.now() - this.#retention.retentionMs;
  }

  /** Adds `bytes` of rows to a group in one transaction, and any more that `insert` gives. Makes the group if need be. */
  async write(id: string, owner: string, bytes: number, insert: Change): Promise<void> {
    let more = 0;
    await this.#commits.now(async (db) => {
      const group = { id, owner, used_at: Date.now() };
      await this.#grow({ ...group, bytes }, db);
      more = await insert(db);
      if (more > 0) await this.#grow({ ...group, bytes: more }, db);
    }, id);
    this.#uncheckedBytes -= bytes + more;
    // The write stands whatever becomes of this, and the next regular pruning reports what is wrong.
    if (this.#uncheckedBytes < 0 && !this.#pruning) await this.prune().catch(() => {});
  }

  /** Deletes some of a group's rows in one transaction. */
  remove(id: string, deleteRows: Change): Promise<void> {
    return this.#commits.now(async (db) => {
      const group = db.updateTable("threads").where("id", "=", id);
      await group.set((row) => ({ removals: row("removals", "+", 1) })).execute();
      const freed = await deleteRows(db);
      await group.set((row) => ({ bytes: row("bytes", "-", freed) })).execute();
    }, id);
  }

  /** Counts as a use. If that cannot be written, the group is only forgotten a little sooner. */
  touch(id: string): void {
    const used_at = Date.now();
    this.#commits.withNext((db) => this.#touch({ id, used_at }, db), id).catch(() => {});
  }

  /**
   * Notes that a conversation has left one group for another. The one that it left is kept, since its client may come
   * back from a request on the side. The one that it left before that is deleted, unless it has been used since.
   */
  async supersede(id: string, successor: string): Promise<void> {
    await this.#commits.now((db) => db.updateTable("threads").set({ successor }).where("id", "=", id).execute(), id);
    const left = this.#db.selectFrom("threads").select(["id", "used_at", "bytes"]).where("successor", "=", id);
    await this.#eviction.delete(await left.execute());
  }

  prune(): Promise<void> {
    this.#pruning ??= this.#prune().finally(() => {
      this.#pruning = undefined;
    });
    return this.#pruning;
  }

  async #prune(): Promise<void> {
    const { maxBytes } = this.#retention;
    const [least, most] = [CHECK_SHARES.least * maxBytes, CHECK_SHARES.most * maxBytes];
    this.#uncheckedBytes = least;
    await this.#commits.flush();
    await this.#eviction.expire(this.horizon);
    const room = await this.#eviction.fit(maxBytes);
    this.#uncheckedBytes += Math.max(0, Math.min(room, most) - least);
  }
}
