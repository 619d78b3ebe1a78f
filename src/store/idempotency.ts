import type { Database, Tables } from "./database/tables.ts";

/** An idempotency key and the request that came with it, as digests. */
export type Claim = Pick<Tables["idempotency_keys"], "digest" | "request">;

const KEPT_MS = 7 * 24 * 60 * 60 * 1000;

/** Rolls back the transaction of a request whose key another has claimed first. */
export class AlreadyClaimed extends Error {}

/** The keys by which a repeated request is told from a new one. */
export class IdempotencyKeys {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  find({ digest }: Claim): Promise<Tables["idempotency_keys"] | undefined> {
    return this.#db
      .selectFrom("idempotency_keys")
      .selectAll()
      .where("digest", "=", digest)
      .where("expires_at", ">", Date.now())
      .executeTakeFirst();
  }

  /** Belongs in the transaction that adds the turn. Of two at once, the second waits for the first one's end. */
  async claim(claim: Claim, session_id: string, turn_id: string): Promise<void> {
    const now = Date.now();
    const values = { ...claim, session_id, turn_id, expires_at: now + KEPT_MS };
    const claimed = await this.#db
      .insertInto("idempotency_keys")
      .values(values)
      .onConflict((taken) => taken.column("digest").doUpdateSet(values).where("idempotency_keys.expires_at", "<=", now))
      .returning("digest")
      .executeTakeFirst();
    if (!claimed) throw new AlreadyClaimed();
  }

  async deleteExpired(): Promise<void> {
    await this.#db.deleteFrom("idempotency_keys").where("expires_at", "<=", Date.now()).execute();
  }
}
