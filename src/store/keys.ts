import type { Selectable } from "kysely";
import type { KeyAllowances, NamedKey } from "../accounts/person.ts";
import { type Prepared, prepare } from "./database/prepared.ts";
import type { Database, Tables } from "./database/tables.ts";
import { countRequest } from "./rate-counts.ts";

type KeyId = Pick<NamedKey, "owner" | "name">;
type Row = Selectable<Tables["keys"]>;

/** Named keys, of which only the hashes are kept. */
export class Keys {
  readonly #db: Database;
  readonly #byHash: Prepared<{ key_hash: string }, Row>;
  readonly #byName: Prepared<KeyId, Row>;

  constructor(db: Database) {
    this.#db = db;
    const keys = db.selectFrom("keys").selectAll();
    this.#byHash = prepare(db, ({ key_hash }) => keys.where("key_hash", "=", key_hash));
    this.#byName = prepare(db, ({ owner, name }) => keys.where("owner", "=", owner).where("name", "=", name));
  }

  /** Says whether the name was free. */
  async add({ owner, name, ...allowances }: NamedKey, key_hash: string): Promise<boolean> {
    const added = await this.#db
      .insertInto("keys")
      .values({ owner, name, key_hash, allowances: JSON.stringify(allowances) })
      .onConflict((conflict) => conflict.doNothing())
      .returning("name")
      .executeTakeFirst();
    return added !== undefined;
  }

  /** Finds one that has expired too. */
  async find(by: KeyId | { key_hash: string }): Promise<NamedKey | undefined> {
    const [row] = await ("key_hash" in by ? this.#byHash(by) : this.#byName(by));
    return row && toKey(row);
  }

  /** Everyone's, unless an owner is named. */
  async list(owner?: string): Promise<NamedKey[]> {
    const rows = await this.#db
      .selectFrom("keys")
      .selectAll()
      .where((where) => where.and(owner ? { owner } : {}))
      .orderBy("owner")
      .orderBy("name")
      .execute();
    return rows.map(toKey);
  }

  async update({ owner, name }: KeyId, change: { keyHash?: string; allowances?: KeyAllowances }): Promise<void> {
    const { keyHash, allowances } = change;
    await this.#db
      .updateTable("keys")
      .set({ key_hash: keyHash, allowances: allowances && JSON.stringify(allowances) })
      .where((where) => where.and({ owner, name }))
      .execute();
  }

  /** Says whether there was such a key. The ledger keeps its entries, which count for a later key of that name. */
  async remove({ owner, name }: KeyId): Promise<boolean> {
    const removed = await this.#db
      .deleteFrom("keys")
      .where((where) => where.and({ owner, name }))
      .returning("name")
      .execute();
    return removed.length > 0;
  }

  countRequest({ owner, name }: KeyId, minute: number): Promise<number> {
    return countRequest(this.#db, "keys", { owner, name }, minute);
  }
}

function toKey({ owner, name, allowances }: Row): NamedKey {
  return { ...JSON.parse(allowances), owner, name };
}
