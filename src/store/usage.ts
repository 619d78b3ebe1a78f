import { type AliasedRawBuilder, type RawBuilder, sql } from "kysely";
import { OWNER } from "../core/ids.ts";
import type { CostTotals, Grouping, LedgerEntry, UsageRow, UsageTotals } from "../core/ledger.ts";
import { roundDollars } from "../core/price.ts";
import type { Commits } from "./database/commits.ts";
import type { Engine } from "./database/engine.ts";

/** Entries from `since` up to, and not including, `until`. */
export interface UsageFilter extends Partial<Pick<LedgerEntry, "owner" | "key_name" | "agent" | "way">> {
  readonly since: number;
  readonly until?: number | undefined;
}

const TOKENS = "(input_tokens + output_tokens)";

const COST_TOTALS: Readonly<Record<keyof CostTotals, string>> = {
  cost: `case when sum${TOKENS} > 0 then sum(case when ${TOKENS} > 0 then cost end) else 0 end`,
  unpricedTokens: whole(`case when cost is null then ${TOKENS} end`),
  charged: "sum(charged)",
  unreportedTokens: whole(`case when charged is null then ${TOKENS} end`),
};

const TOTALS: Readonly<Record<keyof UsageTotals, string>> = {
  requests: whole("count"),
  new: whole("case way when 'new' then 1 end"),
  live: whole("case way when 'live' then 1 end"),
  checkpoint: whole("case way when 'checkpoint' then 1 end"),
  rebuilt: whole("case way when 'rebuilt' then 1 end"),
  inputTokens: whole("input_tokens"),
  outputTokens: whole("output_tokens"),
  cacheReadTokens: whole("cache_read_tokens"),
  cacheWriteTokens: whole("cache_write_tokens"),
  reasoningTokens: whole("reasoning_tokens"),
  estimatedTokens: whole(`estimated * ${TOKENS}`),
  ...COST_TOTALS,
};

const GROUPS: Readonly<Record<Grouping, string>> = {
  day: "day",
  month: "substr(day, 1, 7)",
  model: "model",
  client: "client",
  // Two people may each have a key of one name.
  key: `case owner when '${OWNER}' then key_name else owner || '/' || key_name end`,
  user: "owner",
  agent: "agent",
  reason: "reason",
};

/** Sums of the ledger's entries. */
export class UsageReports {
  readonly #engine: Engine;
  readonly #commits: Commits;

  constructor(engine: Engine, commits: Commits) {
    this.#engine = engine;
    this.#commits = commits;
  }

  async total(filter: UsageFilter): Promise<UsageTotals> {
    return (await this.by([], filter))[0] as UsageTotals;
  }

  /** A row for each group, in their order. */
  async by<By extends Grouping>(by: readonly By[], filter: UsageFilter): Promise<UsageRow<By>[]> {
    const { since, until = Number.MAX_SAFE_INTEGER, ...fields } = filter;
    const groups = by.map((name): RawBuilder<unknown> => sql.raw(GROUPS[name]));
    await this.#commits.beforeRead();
    const matching = this.#engine.db
      .selectFrom("requests")
      .select(selection({ ...Object.fromEntries(by.map((name) => [name, GROUPS[name]])), ...TOTALS }))
      .where("at", ">=", since)
      .where("at", "<", until)
      .where((where) => where.and(fields));
    const order = sql.join(groups.map((group) => sql`${group} nulls last`));
    const rows = await this.#engine.scan(by.length > 0 ? matching.groupBy(groups).orderBy(order) : matching);
    return (rows as UsageRow<By>[]).map(rounded);
  }

  /** What each named key has cost. */
  async ofKeys(
    filter: UsageFilter,
  ): Promise<(key: { owner: string; name: string }) => Pick<CostTotals, "cost" | "unpricedTokens">> {
    const rows = await this.by(["key"], filter);
    return ({ owner, name }) => {
      const { cost = 0, unpricedTokens = 0 } =
        rows.find(({ key }) => key === (owner === OWNER ? name : `${owner}/${name}`)) ?? {};
      return { cost, unpricedTokens };
    };
  }

  /** What each of these hosted sessions has cost, subagents and compaction included. */
  async ofSessions(ids: readonly string[]): Promise<(id: string) => CostTotals> {
    await this.#commits.beforeRead();
    const rows = await this.#engine.db
      .selectFrom("requests")
      .select(selection({ id: "conversation", ...COST_TOTALS }))
      .where("agent", "is not", null)
      .where("conversation", "in", ids.length > 0 ? ids : [""])
      .groupBy("conversation")
      .$castTo<CostTotals & { id: string }>()
      .execute();
    const totals = new Map(rows.map(({ id, ...sums }) => [id, rounded(sums)]));
    return (id) => totals.get(id) ?? { cost: 0, unpricedTokens: 0, charged: null, unreportedTokens: 0 };
  }
}

/** The totals of several groups together, as the database would have given them. */
export function sumOf(rows: readonly UsageTotals[]): UsageTotals {
  const figures = Object.keys(TOTALS) as (keyof UsageTotals)[];
  const sum = (figure: keyof UsageTotals): number => rows.reduce((total, row) => total + (row[figure] ?? 0), 0);
  const sums = Object.fromEntries(figures.map((figure) => [figure, sum(figure)])) as Record<keyof UsageTotals, number>;
  const isUnpriced = sums.unpricedTokens > 0 && sums.unpricedTokens === sums.inputTokens + sums.outputTokens;
  const isUnreported = rows.every(({ charged }) => charged === null);
  return rounded({ ...sums, cost: isUnpriced ? null : sums.cost, charged: isUnreported ? null : sums.charged });
}

function whole(expression: string): string {
  return `cast(coalesce(sum(${expression}), 0) as bigint)`;
}

function selection(expressions: Readonly<Record<string, string>>): AliasedRawBuilder<unknown, never>[] {
  return Object.entries(expressions).map(([name, expression]) => sql.raw(expression).as(name as never));
}

function rounded<Totals extends CostTotals>(totals: Totals): Totals {
  const { cost, charged } = totals;
  return { ...totals, cost: cost && roundDollars(cost), charged: charged && roundDollars(charged) };
}
