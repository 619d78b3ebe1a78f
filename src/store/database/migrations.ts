import { isDeepStrictEqual } from "node:util";
import { type ColumnDefinitionBuilder, type Kysely, sql } from "kysely";
import { type Migration, Migrator } from "kysely/migration";
import { costs } from "./migrations/007-costs.ts";
import { approvals } from "./migrations/008-approvals.ts";
import { checkouts } from "./migrations/009-checkouts.ts";
import { storage } from "./migrations/010-storage.ts";
import { messages } from "./migrations/011-messages.ts";
import { channels } from "./migrations/012-channels.ts";
import { agentModels } from "./migrations/013-agent-models.ts";
import type { Database } from "./tables.ts";

type Constraint = (column: ColumnDefinitionBuilder) => ColumnDefinitionBuilder;

const key: Constraint = (column) => column.primaryKey();
const required: Constraint = (column) => column.notNull();
const inThread: Constraint = (column) => column.notNull().references("threads.id").onDelete("cascade");
const inSession: Constraint = (column) => column.notNull().references("sessions.id").onDelete("cascade");

/** Applied in the order of their names. One that has been released never changes: add another. */
const MIGRATIONS: Readonly<Record<string, Migration>> = {
  "001-responses": {
    async up({ schema }: Kysely<unknown>) {
      await schema
        .createTable("threads")
        .addColumn("id", "text", key)
        .addColumn("kind", "text", required)
        .addColumn("owner", "text", required)
        .addColumn("used_at", "bigint", required)
        .addColumn("bytes", "bigint", required)
        .execute();
      await schema.createIndex("threads_by_use").on("threads").columns(["kind", "used_at"]).execute();
      await schema
        .createTable("responses")
        .addColumn("id", "text", key)
        .addColumn("thread_id", "text", inThread)
        .addColumn("previous_id", "text")
        .addColumn("record", "text", required)
        .execute();
      await schema.createIndex("responses_by_thread").on("responses").column("thread_id").execute();
    },
  },

  "002-checkpoints": {
    async up({ schema }: Kysely<unknown>) {
      await schema
        .createTable("checkpoints")
        .addColumn("digest", "text", required)
        .addColumn("scope", "text", required)
        .addColumn("system", "text", required)
        .addColumn("thread_id", "text", inThread)
        .addColumn("state", "bytea", required)
        .addColumn("tokens", "bigint", required)
        .addPrimaryKeyConstraint("checkpoints_key", ["digest", "scope", "system"])
        .execute();
      await schema.createIndex("checkpoints_by_thread").on("checkpoints").column("thread_id").execute();
      await schema
        .createTable("blobs")
        .addColumn("thread_id", "text", inThread)
        .addColumn("id", "text", required)
        .addColumn("data", "bytea", required)
        .addPrimaryKeyConstraint("blobs_key", ["thread_id", "id"])
        .execute();
      await schema
        .createTable("context_windows")
        .addColumn("model", "text", key)
        .addColumn("size", "bigint", required)
        .execute();
    },
  },

  "003-ledger": {
    async up({ schema }: Kysely<unknown>) {
      await schema
        .createTable("requests")
        .addColumn("id", "text", key)
        .addColumn("at", "bigint", required)
        .addColumn("day", "text", required)
        .addColumn("owner", "text", required)
        .addColumn("client", "text", required)
        .addColumn("model", "text", required)
        .addColumn("conversation", "text")
        .addColumn("way", "text")
        .addColumn("reason", "text")
        .addColumn("outcome", "text", required)
        .addColumn("first_output_ms", "bigint")
        .addColumn("duration_ms", "bigint", required)
        .addColumn("input_tokens", "bigint", required)
        .addColumn("output_tokens", "bigint", required)
        .addColumn("cache_read_tokens", "bigint", required)
        .addColumn("cache_write_tokens", "bigint", required)
        .addColumn("reasoning_tokens", "bigint", required)
        .addColumn("estimated", "smallint", required)
        .execute();
      await schema.createIndex("requests_by_time").on("requests").column("at").execute();
    },
  },

  "004-sessions": {
    async up({ schema }: Kysely<unknown>) {
      await schema
        .createTable("sessions")
        .addColumn("id", "text", key)
        .addColumn("owner", "text", required)
        .addColumn("agent", "text", required)
        .addColumn("key", "text")
        .addColumn("title", "text", required)
        .addColumn("workspace", "text", required)
        .addColumn("is_private", "smallint", required)
        .addColumn("created_at", "bigint", required)
        .addColumn("updated_at", "bigint", required)
        .addColumn("last_seq", "bigint", required)
        .addColumn("completed_seq", "bigint", required)
        .addColumn("runner", "text")
        .addColumn("turn_id", "text")
        .addUniqueConstraint("sessions_key", ["owner", "agent", "key"])
        .execute();
      await schema
        .createTable("turns")
        .addColumn("id", "text", key)
        .addColumn("session_id", "text", inSession)
        .addColumn("position", "bigint", required)
        .addColumn("task", "text", required)
        .execute();
      await schema.createIndex("turns_by_session").on("turns").columns(["session_id", "position"]).execute();
      await schema
        .createTable("events")
        .addColumn("session_id", "text", inSession)
        .addColumn("seq", "bigint", required)
        .addColumn("at", "bigint", required)
        .addColumn("body", "text", required)
        .addPrimaryKeyConstraint("events_key", ["session_id", "seq"])
        .execute();
      await schema
        .createTable("approvals")
        .addColumn("id", "text", key)
        .addColumn("session_id", "text", inSession)
        .addColumn("turn_id", "text", required)
        .addColumn("request", "text", required)
        .addColumn("created_at", "bigint", required)
        .addColumn("expires_at", "bigint", required)
        .addColumn("decision", "text")
        .addColumn("reason", "text")
        .addColumn("is_spent", "smallint", required)
        .execute();
      await schema.createIndex("approvals_by_session").on("approvals").column("session_id").execute();
      await schema.createIndex("approvals_by_expiry").on("approvals").columns(["is_spent", "expires_at"]).execute();
      await schema
        .createTable("firings")
        .addColumn("schedule", "text", key)
        .addColumn("at", "bigint", required)
        .execute();
    },
  },

  "005-teams": {
    async up({ schema }: Kysely<unknown>) {
      await schema
        .createTable("users")
        .addColumn("name", "text", key)
        .addColumn("key_hash", "text", (column) => column.notNull().unique())
        .addColumn("cursor_key", "text")
        .addColumn("allowances", "text", required)
        .addColumn("minute", "bigint", (column) => column.notNull().defaultTo(0))
        .addColumn("requests", "bigint", (column) => column.notNull().defaultTo(0))
        .execute();
      await schema
        .createTable("tokens")
        .addColumn("hash", "text", key)
        .addColumn("kind", "text", required)
        .addColumn("key_hash", "text", required)
        .addColumn("expires_at", "bigint", required)
        .execute();
      await schema
        .createTable("nodes")
        .addColumn("id", "text", key)
        .addColumn("url", "text", required)
        .addColumn("secret", "text", required)
        .execute();
      await schema.createIndex("requests_by_owner").on("requests").columns(["owner", "at"]).execute();
    },
  },

  "006-long-conversations": {
    async up({ schema }: Kysely<unknown>) {
      await schema.alterTable("checkpoints").addColumn("upstream_id", "text").execute();
      await schema.alterTable("checkpoints").addColumn("outline", "text").execute();
      await schema.alterTable("checkpoints").addColumn("reminders", "text").execute();
      await schema
        .createIndex("checkpoints_by_outline")
        .on("checkpoints")
        .column("outline")
        .where("outline", "is not", null)
        .execute();
      await schema
        .alterTable("turns")
        .addColumn("is_queued", "smallint", (column) => column.notNull().defaultTo(0))
        .execute();
    },
  },

  "007-costs": costs,
  "008-approvals": approvals,
  "009-checkouts": checkouts,
  "010-storage": storage,
  "011-messages": messages,
  "012-channels": channels,
  "013-agent-models": agentModels,
};

async function isCurrent(db: Database): Promise<boolean> {
  const applied = await sql<{ name: string }>`select name from kysely_migration`.execute(db).catch(() => undefined);
  return isDeepStrictEqual(new Set(applied?.rows.map(({ name }) => name)), new Set(Object.keys(MIGRATIONS)));
}

export async function migrate(db: Database): Promise<void> {
  // The migrator takes the write lock even if it has nothing to do.
  if (await isCurrent(db)) return;
  const { error } = await new Migrator({ db, provider: { getMigrations: async () => MIGRATIONS } }).migrateToLatest();
  if (error instanceof Error && /previously executed migration .* is missing/.test(error.message)) {
    throw new Error("it was written by a newer version of Caretgate");
  }
  if (error) throw error;
}
