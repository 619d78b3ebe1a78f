import type { Kysely } from "kysely";
import type { Migration } from "kysely/migration";

export const channels: Migration = {
  async up({ schema }: Kysely<unknown>) {
    await schema
      .createTable("replies")
      .addColumn("turn_id", "text", (column) => column.primaryKey())
      .addColumn("session_id", "text", (column) => column.notNull().references("sessions.id").onDelete("cascade"))
      .addColumn("position", "bigint", (column) => column.notNull())
      .addColumn("seq", "bigint", (column) => column.notNull())
      .addColumn("state", "text")
      .addColumn("node", "text")
      .addColumn("failures", "bigint", (column) => column.notNull().defaultTo(0))
      .addColumn("retry_at", "bigint", (column) => column.notNull().defaultTo(0))
      .execute();
    await schema.createIndex("replies_by_session").on("replies").columns(["session_id", "position"]).execute();
  },
};
