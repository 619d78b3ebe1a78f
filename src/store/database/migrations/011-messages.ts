import { type Kysely, sql } from "kysely";
import type { Migration } from "kysely/migration";

export const messages: Migration = {
  async up(db: Kysely<unknown>) {
    const { schema } = db;
    await schema.alterTable("sessions").addColumn("channel", "text").execute();
    await schema
      .alterTable("approvals")
      .addColumn("kind", "text", (column) => column.notNull().defaultTo("approval"))
      .execute();
    await schema
      .createTable("images")
      .addColumn("session_id", "text", (column) => column.notNull().references("sessions.id").onDelete("cascade"))
      .addColumn("id", "text", (column) => column.notNull())
      .addColumn("media_type", "text", (column) => column.notNull())
      .addColumn("data", "bytea", (column) => column.notNull())
      .addPrimaryKeyConstraint("images_key", ["session_id", "id"])
      .execute();
    await schema
      .createTable("idempotency_keys")
      .addColumn("digest", "text", (column) => column.primaryKey())
      .addColumn("request", "text", (column) => column.notNull())
      .addColumn("session_id", "text", (column) => column.notNull())
      .addColumn("turn_id", "text", (column) => column.notNull())
      .addColumn("expires_at", "bigint", (column) => column.notNull())
      .execute();
    await schema.createIndex("idempotency_keys_by_expiry").on("idempotency_keys").column("expires_at").execute();
    await sql`create index events_landmarks on events (session_id, seq)
      where substr(body, 10, 5) in ('turn.', 'histo', 'answe', 'check')`.execute(db);
  },
};
