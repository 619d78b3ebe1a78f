import type { Kysely } from "kysely";
import { type Migration, Migrator } from "kysely/migration";
import type { Database } from "./tables.ts";

/** Applied in the order of their names. One that has been released never changes: add another. */
export const MIGRATIONS: Readonly<Record<string, Migration>> = {
  "001-responses": {
    async up({ schema }: Kysely<unknown>) {
      await schema
        .createTable("threads")
        .addColumn("id", "text", (column) => column.primaryKey())
        .addColumn("kind", "text", (column) => column.notNull())
        .addColumn("owner", "text", (column) => column.notNull())
        .addColumn("used_at", "bigint", (column) => column.notNull())
        .addColumn("bytes", "bigint", (column) => column.notNull())
        .execute();
      await schema.createIndex("threads_by_use").on("threads").columns(["kind", "used_at"]).execute();
      await schema
        .createTable("responses")
        .addColumn("id", "text", (column) => column.primaryKey())
        .addColumn("thread_id", "text", (column) => column.notNull().references("threads.id").onDelete("cascade"))
        .addColumn("previous_id", "text")
        .addColumn("record", "text", (column) => column.notNull())
        .execute();
      await schema.createIndex("responses_by_thread").on("responses").column("thread_id").execute();
    },
  },
};

export async function migrate(db: Database, migrations = MIGRATIONS): Promise<void> {
  const { error } = await new Migrator({ db, provider: { getMigrations: async () => migrations } }).migrateToLatest();
  if (error instanceof Error && /previously executed migration .* is missing/.test(error.message)) {
    throw new Error("it was written by a newer version of Caretgate");
  }
  if (error) throw error;
}
