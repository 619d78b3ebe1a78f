import { type RawBuilder, sql } from "kysely";
import type { DailyUsage, LedgerEntry } from "../core/ledger.ts";
import type { Commits } from "./database/commits.ts";
import { type Prepared, prepare } from "./database/prepared.ts";
import type { Database, Tables } from "./database/tables.ts";

const KEPT_DAYS = 400;

/** What each request cost. */
export class Ledger {
  readonly #db: Database;
  readonly #commits: Commits;
  readonly #put: Prepared<Tables["requests"]>;

  constructor(db: Database, commits: Commits) {
    this.#db = db;
    this.#commits = commits;
    this.#put = prepare(db, (row) => {
      const { id, at, day, owner, client, model, conversation, way, reason, outcome, first_output_ms, duration_ms } =
        row;
      const { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, estimated } = row;
      const course = { model, conversation, way, reason, outcome, first_output_ms, duration_ms };
      const cost = { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, estimated };
      return db
        .insertInto("requests")
        .values({ id, at, day, owner, client, ...course, ...cost })
        .onConflict((conflict) => conflict.column("id").doUpdateSet({ ...course, ...cost }));
    });
  }

  record(entry: LedgerEntry): Promise<void> {
    return this.#commits.now((db) => this.#put(toRow(entry), db));
  }

  /** Replaces an entry that has been recorded, within a moment or before the next read. */
  correct(entry: LedgerEntry): Promise<void> {
    return this.#commits.withNext((db) => this.#put(toRow(entry), db));
  }

  /** Newest first, from just before an entry if one is given. */
  async latest(
    filter: Partial<LedgerEntry>,
    limit: number,
    before?: { at: number; id: string },
  ): Promise<readonly LedgerEntry[]> {
    await this.#commits.flush();
    const matching = this.#db
      .selectFrom("requests")
      .selectAll()
      .where((where) => where.and(filter));
    return (before ? matching.where(sql<boolean>`(at, id) < (${before.at}, ${before.id})`) : matching)
      .orderBy("at", "desc")
      .orderBy("id", "desc")
      .limit(limit)
      .execute();
  }

  async tokensSince(owner: string, since: number): Promise<number> {
    await this.#commits.flush();
    const { tokens } = await this.#db
      .selectFrom("requests")
      .select(total("input_tokens + output_tokens").as("tokens"))
      .where("at", ">=", since)
      .where("owner", "=", owner)
      .executeTakeFirstOrThrow();
    return tokens;
  }

  /** Everyone's, unless an owner is named. */
  async byDayAndModel(since: number, owner?: string): Promise<readonly DailyUsage[]> {
    await this.#commits.flush();
    return this.#db
      .selectFrom("requests")
      .select([
        "day",
        "model",
        total("1").as("requests"),
        ...(["new", "live", "checkpoint", "rebuilt"] as const).map((way) =>
          total(`case way when '${way}' then 1 else 0 end`).as(way),
        ),
        total("input_tokens").as("inputTokens"),
        total("output_tokens").as("outputTokens"),
        total("cache_read_tokens").as("cacheReadTokens"),
        total("cache_write_tokens").as("cacheWriteTokens"),
        total("reasoning_tokens").as("reasoningTokens"),
        total("estimated * (input_tokens + output_tokens)").as("estimatedTokens"),
      ])
      .where("at", ">=", since)
      .where((where) => where.and(owner ? { owner } : {}))
      .groupBy(["day", "model"])
      .orderBy("day")
      .orderBy("model")
      .execute();
  }

  async prune(): Promise<void> {
    await this.#db
      .deleteFrom("requests")
      .where("at", "<", Date.now() - KEPT_DAYS * 86_400_000)
      .execute();
  }
}

function total(expression: string): RawBuilder<number> {
  return sql<number>`cast(coalesce(sum(${sql.raw(expression)}), 0) as bigint)`;
}

function toRow(entry: LedgerEntry): Tables["requests"] {
  const local = new Date(entry.at - new Date(entry.at).getTimezoneOffset() * 60_000);
  return { ...entry, day: local.toISOString().slice(0, 10) };
}
