import { type RawBuilder, sql } from "kysely";
import type { Database, Tables } from "./tables.ts";

export type LedgerEntry = Omit<Tables["requests"], "day">;

/** One day's use of one model. Input includes cache reads and writes, and output includes reasoning. */
export interface DailyUsage {
  readonly day: string;
  readonly model: string;
  readonly requests: number;
  readonly new: number;
  readonly live: number;
  readonly checkpoint: number;
  readonly rebuilt: number;
  readonly inputTokens: number;
  readonly outputTokens: number;
  readonly cacheReadTokens: number;
  readonly cacheWriteTokens: number;
  readonly reasoningTokens: number;
  /** How many of the input and output tokens are our estimates, because upstream never reported them. */
  readonly estimatedTokens: number;
}

const KEPT_DAYS = 400;

/** What each request cost. */
export class Ledger {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  /** Recording an id again corrects its entry. */
  async record(entry: LedgerEntry): Promise<void> {
    await this.#db
      .insertInto("requests")
      .values({ ...entry, day: localDay(new Date(entry.at)) })
      .onConflict((conflict) => conflict.column("id").doUpdateSet(entry))
      .execute();
  }

  /** Newest first, from just before an entry if one is given. */
  latest(
    filter: Partial<LedgerEntry>,
    limit: number,
    before?: { at: number; id: string },
  ): Promise<readonly LedgerEntry[]> {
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
    const { tokens } = await this.#db
      .selectFrom("requests")
      .select(total("input_tokens + output_tokens").as("tokens"))
      .where("at", ">=", since)
      .where("owner", "=", owner)
      .executeTakeFirstOrThrow();
    return tokens;
  }

  /** Everyone's, unless an owner is named. */
  byDayAndModel(since: number, owner?: string): Promise<readonly DailyUsage[]> {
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

function localDay(date: Date): string {
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}
