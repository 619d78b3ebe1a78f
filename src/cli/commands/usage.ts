import { Option } from "commander";
import { type Flags, loadSettings } from "../../app/settings/load.ts";
import { failure } from "../../core/failure.ts";
import { GROUPINGS, type Grouping } from "../../core/ledger.ts";
import type { Ledger } from "../../store/ledger.ts";
import type { UsageFilter } from "../../store/usage.ts";
import { commandWithSettings } from "../command.ts";
import { type UsageSummary, usageTables } from "../output/usage.ts";
import { sinceOf, untilOf } from "../times.ts";

interface UsageFlags extends Flags {
  readonly since?: string;
  readonly until?: string;
  readonly by: string;
  readonly user?: string;
  readonly key?: string;
  readonly json?: true;
  readonly csv?: true;
}

const DEFAULT_SPAN_MS = 30 * 86_400_000;

export const usage = commandWithSettings("usage", ["databaseUrl"])
  .description("sum the tokens that were used, and what they cost")
  .option("--since <when>", "a date such as 2026-01-31, or a time ago such as 12h (default: 30 days before the end)")
  .option("--until <when>", "the last date to include, or a time ago")
  .option("--by <list>", `what to sum by, with commas between: ${GROUPINGS.join(", ")}`, "day,model")
  .option("--user <name>", "only this person's requests")
  .option("--key <name>", "only those that came with this named key, such as codex or alice/codex")
  .option("--json", "print JSON")
  .addOption(new Option("--csv", "print CSV").conflicts("json"))
  .action(async (flags: UsageFlags) => {
    const [by, filter] = [groupingsOf(flags.by), filterOf(flags)];
    const [{ openStore }, { Prices }] = await Promise.all([
      import("../../app/storage.ts"),
      import("../../accounts/prices.ts"),
    ]);
    const settings = loadSettings(flags);
    const store = await openStore(settings);
    const summary = await store.ledger
      .priceUnpriced(new Prices(settings["models.prices"]))
      .then(() => summarise(store.ledger, by, filter))
      .finally(() => store.close());

    if (flags.json) console.log(JSON.stringify(summary.rows, undefined, 2));
    else if (flags.csv) process.stdout.write(await csvOf(summary));
    else if (summary.rows.length > 0) console.log(usageTables(summary));
    else console.log(nothingFound(filter));
  });

function groupingsOf(list: string): Grouping[] {
  const names = [
    ...new Set(
      list
        .toLowerCase()
        .split(/[\s,]+/)
        .filter(Boolean),
    ),
  ] as Grouping[];
  if (names.length > 0 && names.every((name) => GROUPINGS.includes(name))) return names;
  throw failure(`--by must be one or more of ${GROUPINGS.join(", ")}, not "${list}".`);
}

function filterOf({ since, until, user, key }: UsageFlags): UsageFilter {
  const end = until === undefined ? undefined : untilOf(until);
  const start = since === undefined ? Math.min(end ?? Infinity, Date.now()) - DEFAULT_SPAN_MS : sinceOf(since);
  if (end !== undefined && end <= start) throw failure(`--until must be later than --since, which is ${since}.`);
  const owner = user?.toLowerCase();
  return { since: start, until: end, ...(owner && { owner }), ...(key !== undefined && keyFilterOf(key, owner)) };
}

/** Takes a key's name, or `person/name` as `--by key` prints it. */
function keyFilterOf(given: string, user: string | undefined): Pick<UsageFilter, "owner" | "key_name"> {
  const [, owner, key_name] = /^(?:([^/]+)\/)?([^/]+)$/.exec(given.toLowerCase()) ?? [];
  if (!key_name) throw failure(`--key must be a key's name, such as codex or alice/codex, not "${given}".`);
  if (owner && user && owner !== user) throw failure(`--key names a key of ${owner}, and --user names ${user}.`);
  return { key_name, ...(owner && { owner }) };
}

function nothingFound({ since, until, owner, key_name }: UsageFilter): string {
  const parts = [
    owner && `of ${owner}`,
    key_name && `with the key ${key_name}`,
    `since ${localTime(since)}`,
    until && `and before ${localTime(until)}`,
  ];
  return `No requests ${parts.filter(Boolean).join(" ")}.`;
}

async function summarise({ usage }: Ledger, by: readonly Grouping[], filter: UsageFilter): Promise<UsageSummary> {
  return {
    by,
    rows: await usage.by(by, filter),
    total: await usage.total(filter),
    rebuilds: await usage.by(["reason"], { ...filter, way: "rebuilt" }),
  };
}

/** An unknown figure is an empty cell. There is no row of totals, which a spreadsheet's sum would count twice. */
async function csvOf({ by, rows, total }: UsageSummary): Promise<string> {
  const { stringify } = await import("csv-stringify/sync");
  return stringify([...rows], { header: true, columns: [...by, ...Object.keys(total)], escape_formulas: true });
}

function localTime(time: number): string {
  return new Date(time).toLocaleString();
}
