import type { Database, Tables } from "./database/tables.ts";

/** A place in the queue for a lock. `approvals` counts those that its holder, if that is a turn, has open. */
export type Ticket = Tables["tickets"] & { readonly approvals: number };

/** The queue for locks, which all nodes share. */
export class Tickets {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  /** Joins the end of the queue. A holder that has a ticket keeps its place, and moves to this node. */
  async take(ticket: Omit<Tables["tickets"], "number">): Promise<void> {
    await this.#db.transaction().execute(async (db) => {
      // The counter stays locked until the commit, so no ticket appears before one with a lower number.
      const { number } = await db
        .updateTable("ticket_counter")
        .set((value) => ({ number: value("number", "+", 1) }))
        .returning("number")
        .executeTakeFirstOrThrow();
      await db
        .insertInto("tickets")
        .values({ ...ticket, number })
        .onConflict((conflict) => conflict.column("holder").doUpdateSet({ node: ticket.node }))
        .execute();
    });
  }

  /** In their order. */
  async all(): Promise<Ticket[]> {
    const rows = await this.#db
      .selectFrom("tickets")
      .selectAll()
      .select((outer) =>
        outer
          .selectFrom("approvals")
          .select(({ fn }) => fn.countAll<number>().as("count"))
          .whereRef("turn_id", "=", "holder")
          .where("is_spent", "=", 0)
          .where("expires_at", ">", Date.now())
          .as("approvals"),
      )
      .orderBy("number")
      .execute();
    return rows.map((row) => ({ ...row, approvals: row.approvals ?? 0 }));
  }

  /** Does nothing, and says so, if the ticket has moved to another node. */
  async remove({ holder, node }: Pick<Ticket, "holder" | "node">): Promise<boolean> {
    const { numDeletedRows } = await this.#db
      .deleteFrom("tickets")
      .where((where) => where.and({ holder, node }))
      .executeTakeFirst();
    return numDeletedRows > 0;
  }

  async isUnsettledTurn(holder: string): Promise<boolean> {
    return (await this.#db.selectFrom("turns").select("id").where("id", "=", holder).execute()).length > 0;
  }
}
