import type { Selectable } from "kysely";
import { OWNER } from "../core/ids.ts";
import type { Database, Tables } from "./database/tables.ts";
import { keyOf } from "./session-search.ts";

/** What a channel still owes for one turn. */
export type OwedReply = Selectable<Tables["replies"]> & {
  readonly agent: string;
  readonly channel: string;
  readonly key: string | undefined;
};

export type ReplyProgress = Partial<Pick<OwedReply, "seq" | "state" | "failures" | "retry_at">>;

/** The replies that channels owe. A row is added in its turn's own transaction, and removed once the turn is answered. */
export class ReplyStore {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  /** Channels speak with the owner's secrets, so nobody else's session is answered through one. */
  async add({ id: session_id, owner }: Tables["sessions"], turn_id: string, position: number): Promise<void> {
    if (owner !== OWNER) return;
    await this.#db.insertInto("replies").values({ turn_id, session_id, position, seq: position }).execute();
  }

  /** The oldest of each session, or of one, if it is due. */
  async due(sessionId?: string): Promise<OwedReply[]> {
    const rows = await this.#db
      .selectFrom("replies")
      .innerJoin("sessions", "sessions.id", "session_id")
      .selectAll("replies")
      .select(["agent", "channel", "key"])
      .where((where) => where.and(sessionId ? { session_id: sessionId } : {}))
      .where("retry_at", "<=", Date.now())
      .where("position", "=", (outer) =>
        outer
          .selectFrom("replies as others")
          .select(({ fn }) => fn.min("others.position").as("first"))
          .whereRef("others.session_id", "=", "replies.session_id"),
      )
      .execute();
    return rows.map((row) => ({
      ...row,
      channel: JSON.parse(row.channel ?? '""'),
      key: row.key === null ? undefined : keyOf(row.key),
    }));
  }

  /** Gives it to a node, unless it has moved since it was read. */
  async claim({ turn_id, node, seq }: OwedReply, by: string): Promise<boolean> {
    const { numUpdatedRows } = await this.#db
      .updateTable("replies")
      .set({ node: by })
      .where((where) => where.and({ turn_id, node, seq }))
      .executeTakeFirst();
    return numUpdatedRows > 0;
  }

  /** Says whether the node still has it. */
  async save(turn_id: string, node: string, progress: ReplyProgress): Promise<boolean> {
    const { numUpdatedRows } = await this.#db
      .updateTable("replies")
      .set(progress)
      .where((where) => where.and({ turn_id, node }))
      .executeTakeFirst();
    return numUpdatedRows > 0;
  }

  async remove(turn_id: string): Promise<void> {
    await this.#db.deleteFrom("replies").where("turn_id", "=", turn_id).execute();
  }
}
