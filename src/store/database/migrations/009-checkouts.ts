import { type Kysely, sql } from "kysely";
import type { Migration } from "kysely/migration";

export const checkouts: Migration = {
  async up(db: Kysely<unknown>) {
    const { schema } = db;
    await schema.alterTable("sessions").addColumn("checkout", "text").execute();
    await schema
      .createTable("tickets")
      .addColumn("holder", "text", (column) => column.primaryKey())
      .addColumn("folder", "text", (column) => column.notNull())
      .addColumn("node", "text", (column) => column.notNull())
      .addColumn("number", "bigint", (column) => column.notNull())
      .execute();
    await schema
      .createTable("ticket_counter")
      .addColumn("number", "bigint", (column) => column.primaryKey())
      .execute();
    await sql`insert into ticket_counter (number) values (0)`.execute(db);
  },
};
