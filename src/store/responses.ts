import { sql } from "kysely";
import type { Archive } from "../core/dialect.ts";
import type { JsonObject } from "../core/transcript.ts";
import type { Database, Tables } from "./database/tables.ts";
import type { RetentionGroups } from "./retention-groups.ts";

/** One owner's stored responses. Those that follow from one another share a retention group, and so expire together. */
export class ResponseArchive implements Archive {
  readonly accepts: boolean;
  readonly #db: Database;
  readonly #groups: RetentionGroups;
  readonly #owner: string;

  constructor(db: Database, groups: RetentionGroups, owner: string, accepts: boolean) {
    this.#db = db;
    this.#groups = groups;
    this.#owner = owner;
    this.accepts = accepts;
  }

  async get(id: string): Promise<JsonObject | undefined> {
    if (!(await this.#groupOf(id))) return undefined;
    const row = await this.#db.selectFrom("responses").select("record").where("id", "=", id).executeTakeFirst();
    return row && JSON.parse(row.record);
  }

  async chain(id: string): Promise<readonly JsonObject[] | undefined> {
    const group = await this.#groupOf(id);
    if (!group) return undefined;
    this.#groups.touch(group);
    const { rows } = await sql<Pick<Tables["responses"], "previous_id" | "record">>`
      with recursive chain (previous_id, record, depth) as (
        select previous_id, record, 0 from responses where id = ${id}
        union all
        select earlier.previous_id, earlier.record, depth + 1
        from responses as earlier join chain on earlier.id = chain.previous_id
      )
      select previous_id, record from chain order by depth desc`.execute(this.#db);
    return rows[0]?.previous_id === null ? rows.map(({ record }) => JSON.parse(record)) : undefined;
  }

  async put(id: string, previousId: string | undefined, value: object): Promise<void> {
    if (!this.accepts) return;
    const thread_id = (previousId && (await this.#groupOf(previousId))) || id;
    const record = JSON.stringify(value);
    await this.#groups.write(thread_id, this.#owner, Buffer.byteLength(record), (db) =>
      db
        .insertInto("responses")
        .values({ id, thread_id, previous_id: previousId ?? null, record })
        .execute(),
    );
  }

  async delete(id: string): Promise<boolean> {
    if (!(await this.#groupOf(id))) return false;
    await this.#db.deleteFrom("responses").where("id", "=", id).execute();
    return true;
  }

  async #groupOf(id: string): Promise<string | undefined> {
    // PostgreSQL cannot even compare text that has a NUL in it.
    if (id.includes("\0")) return undefined;
    const row = await this.#db
      .selectFrom("responses")
      .innerJoin("threads", "threads.id", "responses.thread_id")
      .select("thread_id")
      .where("responses.id", "=", id)
      .where("owner", "=", this.#owner)
      .where("used_at", ">=", this.#groups.horizon)
      .executeTakeFirst();
    return row?.thread_id;
  }
}
