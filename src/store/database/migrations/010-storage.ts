import { type Kysely, sql } from "kysely";
import type { Migration } from "kysely/migration";

export const storage: Migration = {
  async up({ schema }: Kysely<unknown>) {
    await schema
      .createIndex("requests_by_conversation")
      .on("requests")
      .columns(["conversation", "owner", "at"])
      .execute();
    // The new index serves its queries too.
    await schema.dropIndex("requests_by_session").execute();

    await schema.alterTable("responses").addColumn("shared", "text").execute();
    await schema
      .alterTable("threads")
      .addColumn("removals", "bigint", (column) => column.notNull().defaultTo(0))
      .execute();
    await schema.alterTable("threads").addColumn("successor", "text").execute();
    await schema
      .createIndex("threads_by_successor")
      .on("threads")
      .column("successor")
      .where(sql.ref("successor"), "is not", null)
      .execute();
  },
};
