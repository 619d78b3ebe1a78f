import type { Kysely } from "kysely";
import type { Migration } from "kysely/migration";

export const approvals: Migration = {
  async up({ schema }: Kysely<unknown>) {
    await schema.alterTable("approvals").addColumn("scope", "text").execute();
    await schema.alterTable("approvals").addColumn("ends_turn", "smallint").execute();
    await schema.alterTable("approvals").addColumn("covers", "text").execute();
  },
};
