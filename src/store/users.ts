import { randomUUID } from "node:crypto";
import { type Selectable, sql } from "kysely";
import type { Person, PersonAllowances } from "../accounts/person.ts";
import { type Prepared, prepare } from "./database/prepared.ts";
import type { Database, Tables } from "./database/tables.ts";
import { countRequest } from "./rate-counts.ts";

export type TokenKind = Tables["tokens"]["kind"];
type Row = Selectable<Tables["users"]>;

/** Everyone but the owner, who has no row. */
export class Users {
  readonly #db: Database;
  readonly #byHash: Prepared<{ key_hash: string }, Row>;
  readonly #byName: Prepared<{ name: string }, Row>;

  constructor(db: Database) {
    this.#db = db;
    const users = db.selectFrom("users").selectAll();
    this.#byHash = prepare(db, ({ key_hash }) => users.where("key_hash", "=", key_hash));
    this.#byName = prepare(db, ({ name }) => users.where("name", "=", name));
  }

  /** Says whether the name was free. */
  async add({ name, cursorKey, ...allowances }: Person, key_hash: string): Promise<boolean> {
    const added = await this.#db
      .insertInto("users")
      .values({ name, key_hash, cursor_key: cursorKey ?? null, allowances: JSON.stringify(allowances) })
      .onConflict((conflict) => conflict.doNothing())
      .returning("name")
      .executeTakeFirst();
    // A request of an earlier user of this name may have been recorded after their removal.
    if (added) await disown(this.#db, name);
    return added !== undefined;
  }

  async find(by: { name: string } | { key_hash: string }): Promise<Person | undefined> {
    const [row] = await ("key_hash" in by ? this.#byHash(by) : this.#byName(by));
    return row && toPerson(row);
  }

  async list(): Promise<Person[]> {
    return (await this.#db.selectFrom("users").selectAll().orderBy("name").execute()).map(toPerson);
  }

  async update(
    name: string,
    change: { keyHash?: string; cursorKey?: string; allowances?: PersonAllowances },
  ): Promise<void> {
    const { keyHash, cursorKey, allowances } = change;
    await this.#db
      .updateTable("users")
      .set({ key_hash: keyHash, cursor_key: cursorKey, allowances: allowances && JSON.stringify(allowances) })
      .where("name", "=", name)
      .execute();
  }

  /**
   * Also deletes all that was theirs, so that nobody who is given the name later inherits it. The ledger keeps their
   * entries under another name. Gives the private workspaces that are now to be deleted.
   */
  remove(name: string): Promise<string[]> {
    return this.#db.transaction().execute(async (db) => {
      await db.deleteFrom("users").where("name", "=", name).execute();
      await disown(db, name);
      const sessions = await db.deleteFrom("sessions").where("owner", "=", name).returningAll().execute();
      return sessions.filter(({ is_private }) => is_private).map(({ workspace }) => workspace);
    });
  }

  countRequest(name: string, minute: number): Promise<number> {
    return countRequest(this.#db, "users", { name }, minute);
  }

  async addToken(hash: string, kind: TokenKind, key_hash: string, expires_at: number): Promise<void> {
    await this.#db.deleteFrom("tokens").where("expires_at", "<", Date.now()).execute();
    await this.#db.insertInto("tokens").values({ hash, kind, key_hash, expires_at }).execute();
  }

  async keyBehind(hash: string, kind: TokenKind): Promise<string | undefined> {
    return unexpired(
      await this.#db
        .selectFrom("tokens")
        .selectAll()
        .where((where) => where.and({ hash, kind }))
        .executeTakeFirst(),
    );
  }

  /** Like `keyBehind`, and the token is gone afterwards. */
  async takeToken(hash: string, kind: TokenKind): Promise<string | undefined> {
    return unexpired(
      await this.#db
        .deleteFrom("tokens")
        .where((where) => where.and({ hash, kind }))
        .returningAll()
        .executeTakeFirst(),
    );
  }
}

async function disown(db: Database, name: string): Promise<void> {
  await db.deleteFrom("threads").where("owner", "=", name).execute();
  await db.deleteFrom("keys").where("owner", "=", name).execute();
  const owner = `${name} (removed)`;
  await db.updateTable("requests").set({ owner }).where("owner", "=", name).execute();
  // Under a writer of their own, the sums cannot collide with those of someone else who had this name.
  const writer = sql<string>`writer || ${randomUUID()}`;
  await db.updateTable("spending").set({ owner, writer }).where("owner", "=", name).execute();
}

function toPerson({ name, cursor_key, allowances }: Row): Person {
  return { ...JSON.parse(allowances), name, cursorKey: cursor_key ?? undefined };
}

function unexpired(token: Tables["tokens"] | undefined): string | undefined {
  return token && token.expires_at > Date.now() ? token.key_hash : undefined;
}
