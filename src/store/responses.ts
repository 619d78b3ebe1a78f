import { getHeapStatistics } from "node:v8";
import { type SelectQueryBuilder, sql } from "kysely";
import { LRUCache } from "lru-cache";
import type { Archive } from "../core/dialect.ts";
import { digestOf } from "../core/digest.ts";
import { type Prepared, prepare } from "./database/prepared.ts";
import type { Database, Tables } from "./database/tables.ts";
import { joinInputs, RecentInputs, type WithInput } from "./resent-input.ts";
import type { RetentionGroups } from "./retention-groups.ts";

type Row = Tables["responses"];

interface Group {
  readonly id: string;
  readonly removals: number;
}

/** A record and all that it follows from, oldest first. It is whole for as long as its group has had no more `removals`. */
interface Chain {
  readonly records: readonly WithInput[];
  readonly characters: number;
  readonly group: Group;
}

/** A shorter value costs less in each record than in a row of its own. */
const MIN_SHARED_CHARACTERS = 256;
const CHAIN_IDLE_MS = 10 * 60_000;

/**
 * Stored responses. Those that follow from one another share a retention group, and so expire together. The values that
 * they repeat are that group's blobs.
 */
export class Responses {
  readonly #db: Database;
  readonly #groups: RetentionGroups;
  readonly #group: Prepared<{ id: string; owner: string; horizon: number }, Group>;
  readonly #inputs = new RecentInputs();
  /** By their last record's id, so that a loop reads and parses each record once. */
  readonly #chains = new LRUCache<string, Chain>({
    max: 1000,
    maxSize: Math.floor(getHeapStatistics().heap_size_limit / 32),
    sizeCalculation: ({ characters }) => characters,
    ttl: CHAIN_IDLE_MS,
    ttlAutopurge: true,
  });

  constructor(db: Database, groups: RetentionGroups) {
    this.#db = db;
    this.#groups = groups;
    this.#group = prepare(db, ({ id, owner, horizon }) =>
      db
        .selectFrom("responses")
        .innerJoin("threads", "threads.id", "responses.thread_id")
        .select(["threads.id", "removals"])
        .where("responses.id", "=", id)
        .where("owner", "=", owner)
        .where("used_at", ">=", horizon),
    );
  }

  archiveOf(owner: string, accepts: boolean): Archive {
    const ifStored =
      <T>(use: (id: string, group: Group) => Promise<T>) =>
      async (id: string): Promise<T | undefined> => {
        const group = await this.#groupOf(owner, id);
        return group && use(id, group);
      };
    return {
      accepts,
      get: ifStored((id) => this.#get(id)),
      chain: ifStored((id, group) => this.#chain(id, group)),
      put: async (...what) => (accepts ? this.#put(owner, ...what) : undefined),
      delete: async (id) => (await ifStored((_, group) => this.#delete(id, group))(id)) ?? false,
    };
  }

  async #get(id: string): Promise<object | undefined> {
    const row = await this.#db.selectFrom("responses").selectAll().where("id", "=", id).executeTakeFirst();
    if (!row) return undefined;
    const { input: _, isResent: __, ...record } = JSON.parse(row.record);
    for (const [name, digest] of digestsIn(row)) {
      const blob = await this.#blob(this.#db, row.thread_id, digest).select("data").executeTakeFirst();
      if (!blob) return undefined;
      record[name] = JSON.parse(new TextDecoder().decode(blob.data));
    }
    return record;
  }

  async #chain(id: string, group: Group): Promise<readonly object[] | undefined> {
    this.#groups.touch(group.id);
    const known = this.#known(id, group);
    if (known) return known.records;
    const last = await this.#db.selectFrom("responses").selectAll().where("id", "=", id).executeTakeFirst();
    if (!last) return undefined;
    const earlier = last.previous_id === null ? undefined : this.#known(last.previous_id, group);
    const added = earlier ? [last.record] : await this.#wholeChain(id);
    if (!added) return undefined;
    const records: WithInput[] = [...(earlier?.records ?? []), ...added.map((record) => JSON.parse(record))];
    const lastResent = records.findLastIndex(({ isResent }) => isResent);
    if (lastResent > 0) records.unshift(joinInputs(records.splice(0, lastResent + 1)));
    const characters = added.reduce((sum, { length }) => sum + length, earlier?.characters ?? 0);
    if (last.previous_id !== null) this.#chains.delete(last.previous_id);
    this.#chains.set(id, { records, characters, group });
    return records;
  }

  #known(id: string, { id: groupId, removals }: Group): Chain | undefined {
    const chain = this.#chains.get(id);
    return chain?.group.id === groupId && chain.group.removals === removals ? chain : undefined;
  }

  async #wholeChain(id: string): Promise<string[] | undefined> {
    const { rows } = await sql<Pick<Row, "previous_id" | "record">>`
      with recursive chain (previous_id, record, depth) as (
        select previous_id, record, 0 from responses where id = ${id}
        union all
        select earlier.previous_id, earlier.record, depth + 1
        from responses as earlier join chain on earlier.id = chain.previous_id
      )
      select previous_id, record from chain order by depth desc`.execute(this.#db);
    return rows[0]?.previous_id === null ? rows.map(({ record }) => record) : undefined;
  }

  async #put(owner: string, id: string, previousId: string | undefined, own: WithInput, repeated = {}): Promise<void> {
    const { input = [] } = own;
    const { base, remember } = (previousId ? undefined : this.#inputs.match(owner, input)) ?? {};
    const earlierId = previousId ?? base?.id;
    const { id: thread_id, removals } = (earlierId && (await this.#groupOf(owner, earlierId))) || { id, removals: 0 };
    const fields: Record<string, unknown> = { ...own };
    const blobs: { name: string; digest: string; text: string }[] = [];
    for (const [name, value] of Object.entries(repeated)) {
      const text = JSON.stringify(value) ?? "";
      if (text.length < MIN_SHARED_CHARACTERS) fields[name] = value;
      else blobs.push({ name, digest: digestOf(text), text });
    }
    const shared = blobs.length > 0 ? JSON.stringify(blobs.map(({ name, digest }) => [name, digest])) : null;
    await this.#groups.write(thread_id, owner, 0, async (db) => {
      // Asked under the group's lock, since the base or part of its input may just have been deleted.
      const isResent = base && (await this.#groupOf(owner, base.id, db))?.removals === base.removals;
      const record = JSON.stringify(isResent ? { ...fields, input: input.slice(base.length), isResent } : fields);
      const previous_id = isResent ? base.id : (previousId ?? null);
      await db.insertInto("responses").values({ id, thread_id, previous_id, record, shared }).execute();
      let added = bytesOf({ record, shared });
      for (const { digest, text } of blobs) {
        if (await this.#blob(db, thread_id, digest).select("id").executeTakeFirst()) continue;
        const data = Buffer.from(text);
        await db.insertInto("blobs").values({ thread_id, id: digest, data }).execute();
        added += data.length;
      }
      return added;
    });
    remember?.({ id, removals });
  }

  /** A value that it shared goes with the last response that has it. */
  async #delete(id: string, { id: group }: Group): Promise<boolean> {
    await this.#groups.remove(group, async (db) => {
      const row = await db.deleteFrom("responses").where("id", "=", id).returningAll().executeTakeFirst();
      if (!row) return 0;
      let freed = bytesOf(row) - (await handDownInput(db, row));
      for (const [, digest] of digestsIn(row)) {
        const users = db.selectFrom("responses").select("id").where("thread_id", "=", group);
        const blob = await db
          .deleteFrom("blobs")
          .where((where) => where.and({ thread_id: group, id: digest }))
          .where(({ not, exists }) => not(exists(users.where(sql<boolean>`replace(shared, ${digest}, '') <> shared`))))
          .returning(sql<number>`octet_length(data)`.as("bytes"))
          .executeTakeFirst();
        freed += blob?.bytes ?? 0;
      }
      return freed;
    });
    return true;
  }

  #blob(db: Database, group: string, digest: string): SelectQueryBuilder<Tables, "blobs", object> {
    return db.selectFrom("blobs").where("thread_id", "=", group).where("id", "=", digest);
  }

  async #groupOf(owner: string, id: string, db?: Database): Promise<Group | undefined> {
    // PostgreSQL cannot even compare text that has a NUL in it.
    return id.includes("\0") ? undefined : (await this.#group({ id, owner, horizon: this.#groups.horizon }, db))[0];
  }
}

/** Gives a deleted record's input to those whose requests sent it again. Says how many bytes that has added. */
async function handDownInput(db: Database, { id, thread_id, previous_id, record }: Row): Promise<number> {
  const next = await db
    .selectFrom("responses")
    .select(["id", "record"])
    .where((where) => where.and({ thread_id, previous_id: id }))
    .execute();
  let added = 0;
  for (const row of next) {
    const heir: WithInput = JSON.parse(row.record);
    if (!heir.isResent) continue;
    const joined = JSON.stringify(joinInputs([JSON.parse(record), heir]));
    await db.updateTable("responses").set({ previous_id, record: joined }).where("id", "=", row.id).execute();
    added += Buffer.byteLength(joined) - Buffer.byteLength(row.record);
  }
  return added;
}

function digestsIn({ shared }: Row): [name: string, digest: string][] {
  return JSON.parse(shared ?? "[]");
}

function bytesOf({ record, shared }: Pick<Row, "record" | "shared">): number {
  return Buffer.byteLength(record) + (shared?.length ?? 0);
}
