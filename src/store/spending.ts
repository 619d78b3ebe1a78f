import { randomUUID } from "node:crypto";
import { type Compilable, type RawBuilder, sql } from "kysely";
import type { Spender } from "../accounts/budget.ts";
import { dayOf, type LedgerEntry } from "../core/ledger.ts";
import { roundDollars } from "../core/price.ts";
import type { Commits } from "./database/commits.ts";
import { type Prepared, prepare } from "./database/prepared.ts";
import type { Database, Tables } from "./database/tables.ts";
import { claimFiring } from "./firings.ts";

type Sums = Omit<Tables["spending"], "writer">;

/** A model at one of its two rates. */
export type PricedModel = Pick<LedgerEntry, "model" | "is_fast">;

/** The ledger's daily sums. They change in the same transaction as it, so a budget's check is exact and reads little. */
export class Spending {
  readonly #db: Database;
  readonly #commits: Commits;
  readonly #writer = randomUUID();
  readonly #replace: Prepared<Sums & { id: string }>;

  constructor(db: Database, commits: Commits) {
    this.#db = db;
    this.#commits = commits;
    this.#replace = prepare(db, (row) => {
      const less = (value: number, old: string): RawBuilder<number> =>
        sql`${value} - coalesce((select ${sql.raw(old)} from requests where id = ${row.id}), 0)`;
      const { day, owner, key_name, agent, model, is_fast } = row;
      return this.#addition(db, {
        ...{ day, owner, key_name, agent, model, is_fast },
        tokens: less(row.tokens, "input_tokens + output_tokens"),
        unpriced_tokens: less(row.unpriced_tokens, "case when cost is null then input_tokens + output_tokens end"),
        dollars: less(row.dollars, "cost"),
      });
    });
  }

  /** Counts an entry in place of its earlier version, and so comes before that is overwritten. */
  replace(entry: Tables["requests"], within: Database): Promise<unknown> {
    const { id, day, owner, key_name, agent, model, is_fast, cost } = entry;
    const tokens = entry.input_tokens + entry.output_tokens;
    const sums = { tokens, unpriced_tokens: cost === null ? tokens : 0, dollars: cost ?? 0 };
    const group = { day, owner, key_name: key_name ?? "", agent: agent ?? "", model, is_fast };
    return this.#replace({ id, ...group, ...sums }, within);
  }

  async add(sums: Sums, within: Database): Promise<void> {
    await within.executeQuery(this.#addition(within, sums).compile());
  }

  /** From the start of the day that holds `since`, over all nodes. */
  async since(since: number, spender: Spender): Promise<{ tokens: number; dollars: number }> {
    await this.#commits.beforeRead();
    const { tokens, dollars } = await this.#db
      .selectFrom("spending")
      .select([
        sql<number>`cast(coalesce(sum(tokens), 0) as bigint)`.as("tokens"),
        sql<number>`coalesce(sum(dollars), 0)`.as("dollars"),
      ])
      .where("day", ">=", dayOf(since))
      .where((where) => where.and(spender))
      .executeTakeFirstOrThrow();
    return { tokens, dollars: roundDollars(dollars) };
  }

  /** The models that have entries with tokens and no cost. */
  unpricedModels(): Promise<PricedModel[]> {
    return this.#db
      .selectFrom("spending")
      .select(["model", "is_fast"])
      .groupBy(["model", "is_fast"])
      .having(sql<boolean>`sum(unpriced_tokens) > 0`)
      .execute();
  }

  /** True for only the first node to ask about this budget in this period. */
  async claimWarning(budget: string, periodStart: number): Promise<boolean> {
    return claimFiring(this.#db, `budget ${budget}`, periodStart);
  }

  async forgetBefore(day: string): Promise<void> {
    // Asked first, so that the usual pruning needs no lock.
    if (!(await this.#db.selectFrom("spending").select("day").where("day", "<", day).limit(1).executeTakeFirst()))
      return;
    await this.#db.deleteFrom("spending").where("day", "<", day).execute();
  }

  #addition(db: Database, sums: { [Name in keyof Sums]: Sums[Name] | RawBuilder<Sums[Name]> }): Compilable {
    const plus = (column: string): RawBuilder<number> => sql.raw(`spending.${column} + excluded.${column}`);
    return db
      .insertInto("spending")
      .values({ ...sums, writer: this.#writer })
      .onConflict((conflict) =>
        conflict
          .columns(["day", "writer", "owner", "key_name", "agent", "model", "is_fast"])
          .doUpdateSet({ tokens: plus("tokens"), unpriced_tokens: plus("unpriced_tokens"), dollars: plus("dollars") }),
      );
  }
}
