import { setImmediate as nextTurn } from "node:timers/promises";
import { sql } from "kysely";
import type { Prices } from "../accounts/prices.ts";
import { dayOf, ENDINGS, type LedgerEntry } from "../core/ledger.ts";
import type { Price } from "../core/price.ts";
import type { Commits } from "./database/commits.ts";
import type { Engine } from "./database/engine.ts";
import { type Prepared, prepare } from "./database/prepared.ts";
import type { Database, Tables } from "./database/tables.ts";
import { Refusals } from "./refusals.ts";
import { type PricedModel, Spending } from "./spending.ts";
import { UsageReports } from "./usage.ts";

type Row = Tables["requests"];
type Cursor = Pick<LedgerEntry, "at" | "id">;

/** Entries that have these fields, from `since` up to, and not including, `until`. */
export interface EntryFilter extends Partial<LedgerEntry> {
  readonly since?: number | undefined;
  readonly until?: number | undefined;
  /** Only those whose outcome is an error. */
  readonly hasFailed?: boolean;
}

/** Outcomes that only upstream gives. */
const UPSTREAM_OUTCOMES = [
  ...["done", "calls", "stop", "length"],
  ...["unauthenticated", "quota", "exhausted", "unavailable", "timeout", "conversation_lost", "upstream"],
];
const DAY_MS = 86_400_000;
const KEPT_DAYS = 400;
const PAGE_ROWS = 500;
const PRUNED_ROWS = 100;
const FIXED_COLUMNS = ["id", "at", "day", "owner", "key_name", "agent", "client", "model", "is_fast"] as const;
const REVISED_COLUMNS = [
  ...["way", "reason", "outcome", "count", "first_output_ms", "duration_ms"],
  ...["input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens", "estimated"],
  ...["cost", "cost_source", "charged"],
] as readonly (keyof Row)[];

/** What each request cost. */
export class Ledger {
  readonly spending: Spending;
  readonly usage: UsageReports;
  readonly #engine: Engine;
  readonly #db: Database;
  readonly #commits: Commits;
  readonly #put: Prepared<Row>;
  readonly #correct: Prepared<Row>;
  readonly #refusals = new Refusals();

  constructor(engine: Engine, commits: Commits) {
    const { db } = engine;
    this.#engine = engine;
    this.spending = new Spending(db, commits);
    this.usage = new UsageReports(engine, commits);
    this.#db = db;
    this.#commits = commits;
    this.#put = upsert(db, ["conversation", ...REVISED_COLUMNS]);
    // SQLite writes an index again if one of its columns is set, even to the same value.
    this.#correct = upsert(db, REVISED_COLUMNS);
  }

  record(entry: LedgerEntry): Promise<void> {
    return this.#commits.now((db) => this.#write(entry, db));
  }

  /** Replaces an entry that has been recorded, within a moment or before the next read. Its conversation stays. */
  correct(entry: LedgerEntry): Promise<void> {
    return this.#commits.withNext((db) => this.#write(entry, db, this.#correct));
  }

  /** Records a request that never reached upstream. In a flood, it is only counted. */
  async recordRefusal(entry: LedgerEntry): Promise<void> {
    const overflow = this.#refusals.fold(entry);
    if (!overflow) return this.record(entry);
    if (overflow.isQueued) return;
    overflow.isQueued = true;
    const write = (db: Database): Promise<void> => {
      overflow.isQueued = false;
      return this.#write(overflow.entry, db);
    };
    await this.#commits.withNext(write).catch((caught: unknown) => {
      overflow.isQueued = false;
      throw caught;
    });
  }

  /** Waits for some writes, unless another process keeps the database locked. They are then made when it lets go. */
  async unlessLocked(writes: Promise<unknown>): Promise<void> {
    await this.#engine.unlessLocked(writes);
  }

  /** Newest first, from just before an entry if one is given. */
  async latest(filter: EntryFilter, limit: number, before?: Cursor): Promise<readonly LedgerEntry[]> {
    await this.#commits.beforeRead();
    const { since, until, hasFailed, ...fields } = filter;
    let matching = this.#db
      .selectFrom("requests")
      .selectAll()
      .where((where) => where.and(fields));
    if (since !== undefined) matching = matching.where("at", ">=", since);
    if (until !== undefined) matching = matching.where("at", "<", until);
    if (hasFailed) matching = matching.where("outcome", "not in", ENDINGS);
    if (before) matching = matching.where(sql<boolean>`(at, id) < (${before.at}, ${before.id})`);
    return this.#engine.scan(matching.orderBy("at", "desc").orderBy("id", "desc").limit(limit));
  }

  /** Every entry that `latest` would give. Each page is read when it is asked for, and other work goes on between them. */
  async *pages(filter: EntryFilter, before?: Cursor): AsyncGenerator<readonly LedgerEntry[]> {
    let page = await this.latest(filter, PAGE_ROWS, before);
    while (page.length > 0) {
      yield page;
      await nextTurn();
      page = page.length < PAGE_ROWS ? [] : await this.latest(filter, PAGE_ROWS, page.at(-1));
    }
  }

  /** The owner's latest entry that upstream answered, refused or could not be reached for. */
  async lastUpstream(owner: string): Promise<LedgerEntry | undefined> {
    await this.#commits.beforeRead();
    // The gateway gives these two as well, but before a run starts or after its output.
    const isRefusedRun = sql<boolean>`outcome in ('forbidden', 'rate_limited') and way is not null and first_output_ms is null`;
    return this.#db
      .selectFrom("requests")
      .selectAll()
      .where("owner", "=", owner)
      .where((where) => where.or([where("outcome", "in", UPSTREAM_OUTCOMES), isRefusedRun]))
      .orderBy("at", "desc")
      .limit(1)
      .executeTakeFirst();
  }

  /** The different values in the owner's entries, in order. */
  async valuesOf(owner: string): Promise<Record<"client" | "model" | "outcome" | "key" | "agent", string[]>> {
    await this.#commits.beforeRead();
    const entries = this.#db.selectFrom("requests").where("owner", "=", owner);
    const rows = await this.#engine.scan(
      entries.select(["client", "model", "outcome", "key_name as key", "agent"]).distinct(),
    );
    const of = (column: keyof (typeof rows)[number]): string[] =>
      [...new Set(rows.flatMap((row) => row[column] ?? []))].sort();
    return { client: of("client"), model: of("model"), outcome: of("outcome"), key: of("key"), agent: of("agent") };
  }

  /** Estimates the cost of the entries that have none, where their model now has a price. It takes a day at a time. */
  async priceUnpriced(prices: Prices): Promise<void> {
    for (const priced of await this.spending.unpricedModels()) {
      const priceAt = (at: number): Promise<Price | undefined> => prices.of(priced.model, priced.is_fast === 1, at);
      if (!(await priceAt(Date.now()))) continue;
      for (let from = await this.#firstFrom(0); from !== undefined; from = await this.#firstFrom(from + DAY_MS)) {
        const [start, price] = [from, await priceAt(from)];
        if (price) await this.#commits.now((db) => this.#priceDay(db, priced, start, price));
      }
    }
  }

  async prune(): Promise<void> {
    const oldest = Date.now() - KEPT_DAYS * DAY_MS;
    const some = this.#db.selectFrom("requests").select("id").where("at", "<", oldest).limit(PRUNED_ROWS);
    while (await some.executeTakeFirst()) {
      await this.#commits.now((db) => db.deleteFrom("requests").where("id", "in", some).execute());
    }
    await this.spending.forgetBefore(dayOf(oldest));
  }

  async #write(entry: LedgerEntry, db: Database, put = this.#put): Promise<void> {
    const row = { ...entry, day: dayOf(entry.at) };
    // A refusal has spent nothing, and its model is any text that a client sent.
    if (row.way !== null || row.input_tokens > 0) await this.spending.replace(row, db);
    await put(row, db);
  }

  async #firstFrom(at: number): Promise<number | undefined> {
    const entries = this.#db.selectFrom("requests").select("at").where("at", ">=", at);
    return (await entries.orderBy("at").limit(1).executeTakeFirst())?.at;
  }

  /** An entry may hold several steps, so the size of its context is not known, and it gets the standard rates. */
  async #priceDay(db: Database, { model, is_fast }: PricedModel, from: number, price: Price): Promise<void> {
    const { input, output, cacheRead, cacheWrite } = price.ratesAt(0);
    const uncached = "input_tokens - cache_read_tokens - cache_write_tokens";
    const times = (tokens: string, rate: number): unknown =>
      sql`${sql.raw(tokens)} * cast(${rate} as double precision)`;
    const parts = [
      times(`(case when ${uncached} > 0 then ${uncached} else 0 end)`, input),
      times("cache_read_tokens", cacheRead),
      times("cache_write_tokens", cacheWrite),
      times("output_tokens", output),
    ];
    const rows = await db
      .updateTable("requests")
      .set({ cost: sql`(${sql.join(parts, sql` + `)}) / 1000000`, cost_source: price.source })
      .where("at", ">=", from)
      .where("at", "<", from + DAY_MS)
      .where((where) => where.and({ model, is_fast, cost: null }))
      .returning(["day", "owner", "key_name", "agent", "input_tokens", "output_tokens", "cost"])
      .execute();
    const groups = Map.groupBy(rows, ({ day, owner, key_name, agent }) =>
      JSON.stringify({ day, owner, key_name: key_name ?? "", agent: agent ?? "" }),
    );
    for (const [group, entries] of groups) {
      const dollars = entries.reduce((sum, { cost }) => sum + (cost ?? 0), 0);
      const unpriced_tokens = -entries.reduce((sum, entry) => sum + entry.input_tokens + entry.output_tokens, 0);
      await this.spending.add({ ...JSON.parse(group), model, is_fast, tokens: 0, unpriced_tokens, dollars }, db);
    }
  }
}

function upsert(db: Database, revised: readonly (keyof Row)[]): Prepared<Row> {
  const columns = [...FIXED_COLUMNS, "conversation" as const, ...REVISED_COLUMNS];
  const revisions = Object.fromEntries(revised.map((name) => [name, sql.ref(`excluded.${name}`)]));
  return prepare(db, (row) =>
    db
      .insertInto("requests")
      .values(Object.fromEntries(columns.map((name) => [name, row[name]])) as never)
      .onConflict((conflict) => conflict.column("id").doUpdateSet(revisions)),
  );
}
