import { type Kysely, sql } from "kysely";
import type { Migration } from "kysely/migration";

export const costs: Migration = {
  async up(db: Kysely<unknown>) {
    const { schema } = db;
    const requests = schema.alterTable("requests");
    await requests.addColumn("key_name", "text").execute();
    await requests.addColumn("agent", "text").execute();
    await requests.addColumn("is_fast", "smallint", (column) => column.notNull().defaultTo(0)).execute();
    await requests.addColumn("cost", "double precision").execute();
    await requests.addColumn("cost_source", "text").execute();
    await requests.addColumn("charged", "double precision").execute();
    await requests.addColumn("count", "bigint", (column) => column.notNull().defaultTo(1)).execute();
    await sql`
      update requests set agent = substr(client, 7) where client like 'agent/%' and conversation like 'ses%'
    `.execute(db);
    await schema
      .createIndex("requests_by_session")
      .on("requests")
      .column("conversation")
      .where(sql.ref("agent"), "is not", null)
      .execute();

    await schema
      .createTable("spending")
      .addColumn("day", "text", (column) => column.notNull())
      .addColumn("writer", "text", (column) => column.notNull())
      .addColumn("owner", "text", (column) => column.notNull())
      .addColumn("key_name", "text", (column) => column.notNull())
      .addColumn("agent", "text", (column) => column.notNull())
      .addColumn("model", "text", (column) => column.notNull())
      .addColumn("is_fast", "smallint", (column) => column.notNull())
      .addColumn("tokens", "bigint", (column) => column.notNull())
      .addColumn("unpriced_tokens", "bigint", (column) => column.notNull())
      .addColumn("dollars", "double precision", (column) => column.notNull())
      .addPrimaryKeyConstraint("spending_key", ["day", "writer", "owner", "key_name", "agent", "model", "is_fast"])
      .execute();
    await sql`
      insert into spending
      select day, '', owner, '', coalesce(agent, ''), model, 0,
        sum(input_tokens + output_tokens), sum(input_tokens + output_tokens), 0
      from requests where input_tokens + output_tokens > 0 group by day, owner, agent, model
    `.execute(db);

    await schema
      .createTable("keys")
      .addColumn("owner", "text", (column) => column.notNull())
      .addColumn("name", "text", (column) => column.notNull())
      .addColumn("key_hash", "text", (column) => column.notNull().unique())
      .addColumn("allowances", "text", (column) => column.notNull())
      .addColumn("minute", "bigint", (column) => column.notNull().defaultTo(0))
      .addColumn("requests", "bigint", (column) => column.notNull().defaultTo(0))
      .addPrimaryKeyConstraint("keys_key", ["owner", "name"])
      .execute();
  },
};
