import { type SelectQueryBuilder, sql } from "kysely";
import type { Commits } from "./database/commits.ts";
import type { Database, GroupKind, Tables } from "./database/tables.ts";

type Group = Pick<Tables["threads"], "id" | "used_at" | "bytes">;

/** The `used_at` of a group that is being deleted, which hides it from every read. */
const DISCARDED = 0;
/** A group with more than this share of the cap is the first to go, since it would soon have pushed out all the others. */
const LARGEST_SHARE = 0.9;
/** A step deletes no more than this, or one row. So it is brief, and needs little room in a journal. */
const STEP_BYTES = 256 * 1024;
const STEP_ROWS = 32;

/** The tables of a group's rows, each with its key and its content. What refers to blobs goes before they do. */
const TABLES = [
  ["responses", "id", "record"],
  ["checkpoints", "digest", "state"],
  ["blobs", "id", "data"],
] as const;

/** Chooses and deletes retention groups of one kind, in small steps. */
export class Eviction {
  readonly #db: Database;
  readonly #commits: Commits;
  readonly #kind: GroupKind;

  constructor(db: Database, commits: Commits, kind: GroupKind) {
    this.#db = db;
    this.#commits = commits;
    this.#kind = kind;
  }

  async expire(horizon: number): Promise<void> {
    for (;;) {
      const expired = await this.#oldest()
        .where("used_at", "<", Math.max(horizon, DISCARDED + 1))
        .execute();
      await this.delete(expired);
      if (expired.length < STEP_ROWS) return;
    }
  }

  /** Deletes no more than it takes to get within `maxBytes`, and gives the room that is then left. */
  async fit(maxBytes: number): Promise<number> {
    const groups = this.#db.selectFrom("threads").where("kind", "=", this.#kind);
    const { total, largest } = await groups
      .select([sql<number>`cast(coalesce(sum(bytes), 0) as bigint)`.as("total"), sql<number>`max(bytes)`.as("largest")])
      .executeTakeFirstOrThrow();
    let excess = total - maxBytes;
    const tooLarge = Math.floor(LARGEST_SHARE * maxBytes);
    let first = largest > tooLarge ? this.#oldest().where("bytes", ">", tooLarge) : undefined;
    while (excess > 0) {
      const candidates = await (first ?? this.#oldest()).execute();
      if (candidates.length === 0 && !first) break;
      if (candidates.length < STEP_ROWS) first = undefined;
      const chosen = fewest(candidates, excess);
      await this.delete(chosen);
      for (const { bytes } of chosen) excess -= bytes;
    }
    return -excess;
  }

  /** Spares any that has been used since it was read. */
  async delete(groups: readonly Group[]): Promise<void> {
    let step: Promise<void>[] = [];
    let stepBytes = 0;
    for (const { id, used_at, bytes } of groups) {
      stepBytes += bytes;
      if (stepBytes > STEP_BYTES) {
        await Promise.all(step);
        [step, stepBytes] = [[], bytes];
      }
      if (bytes > STEP_BYTES) await this.#deleteInSteps(id, used_at);
      else step.push(this.#commits.now((db) => remove(db, id, used_at), id));
    }
    await Promise.all(step);
  }

  /** If a write brings the group back meanwhile, what is left of it stays. */
  async #deleteInSteps(id: string, lastUse: number): Promise<void> {
    for (let isDone = false, usedAt = lastUse; !isDone; usedAt = DISCARDED) {
      await this.#commits.now(async (db) => {
        const hidden = await db
          .updateTable("threads")
          .set((row) => ({ used_at: DISCARDED, removals: row("removals", "+", 1) }))
          .where((where) => where.and({ id, used_at: usedAt }))
          .executeTakeFirst();
        isDone = hidden.numUpdatedRows === 0n || !(await deleteSomeRows(db, id));
        if (isDone) await remove(db, id, DISCARDED);
      }, id);
    }
  }

  #oldest(): SelectQueryBuilder<Tables, "threads", Group> {
    const groups = this.#db.selectFrom("threads").select(["id", "used_at", "bytes"]).where("kind", "=", this.#kind);
    return groups.orderBy("used_at").limit(STEP_ROWS);
  }
}

/** The first of these that hold `excess` between them, less those that a larger one among them makes needless. */
function fewest(groups: readonly Group[], excess: number): Group[] {
  const enough: Group[] = [];
  let spare = -excess;
  for (const group of groups) {
    if (spare >= 0) break;
    enough.unshift(group);
    spare += group.bytes;
  }
  return enough.filter(({ bytes }) => {
    if (bytes > spare) return true;
    spare -= bytes;
    return false;
  });
}

async function remove(db: Database, id: string, used_at: number): Promise<void> {
  await db
    .deleteFrom("threads")
    .where((where) => where.and({ id, used_at }))
    .execute();
}

/** Says whether the group had any. */
async function deleteSomeRows(db: Database, id: string): Promise<boolean> {
  for (const [name, key, content] of TABLES) {
    const [table, column] = [sql.table(name), sql.ref(key)];
    const { rows } = await sql<{ key: string; size: number }>`
      select ${column} as key, octet_length(${sql.ref(content)}) as size from ${table} where thread_id = ${id} limit ${STEP_ROWS}
    `.execute(db);
    if (rows.length === 0) continue;
    let bytes = 0;
    const keys = rows.flatMap(({ key, size }, index) => {
      bytes += size;
      return index === 0 || bytes <= STEP_BYTES ? [key] : [];
    });
    await sql`delete from ${table} where thread_id = ${id} and ${column} in (${sql.join(keys)})`.execute(db);
    return true;
  }
  return false;
}
