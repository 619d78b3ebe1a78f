import type { Kysely } from "kysely";
import type { Migration } from "kysely/migration";

export const agentModels: Migration = {
  async up({ schema }: Kysely<unknown>) {
    await schema
      .createTable("bookmarks")
      .addColumn("session_id", "text", (column) => column.primaryKey().references("sessions.id").onDelete("cascade"))
      .addColumn("digest", "text", (column) => column.notNull())
      .addColumn("request_id", "text", (column) => column.notNull())
      .addColumn("updated_at", "bigint", (column) => column.notNull())
      .addColumn("progress", "text", (column) => column.notNull())
      .execute();
    await schema.createIndex("bookmarks_by_digest").on("bookmarks").columns(["digest", "updated_at"]).execute();
  },
};
