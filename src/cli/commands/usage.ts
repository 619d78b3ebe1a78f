import { type Flags, loadSettings } from "../../app/settings/load.ts";
import { timeUpTo } from "../../app/settings/values.ts";
import { failure } from "../../core/failure.ts";
import type { DailyUsage } from "../../core/ledger.ts";
import { commandWithSettings } from "../command.ts";
import { columns } from "../output/columns.ts";

const HEADINGS = {
  requests: "REQUESTS",
  rebuilt: "REBUILT",
  inputTokens: "INPUT",
  cacheReadTokens: "OF IT CACHED",
  outputTokens: "OUTPUT",
  estimatedTokens: "ESTIMATED",
} as const;

type Figure = keyof typeof HEADINGS;

export const usage = commandWithSettings("usage", ["databaseUrl"])
  .description("sum the tokens that Cursor billed, by day and model")
  .option("--since <when>", "a date such as 2026-01-31, or a time ago such as 12h", "30d")
  .option("--user <name>", "only this person's requests")
  .option("--json", "print JSON")
  .action(async ({ since, json, user, ...flags }: Flags & { since: string; json?: true; user?: string }) => {
    const start = startOf(since);
    const { openStore } = await import("../../app/storage.ts");
    const store = await openStore(loadSettings(flags));
    const rows = await store.ledger.byDayAndModel(start, user?.toLowerCase()).finally(() => store.close());
    if (json) console.log(JSON.stringify(rows, undefined, 2));
    else console.log(rows.length > 0 ? table(rows) : `No requests since ${new Date(start).toLocaleString()}.`);
  });

function startOf(since: string): number {
  const ago = timeUpTo(36_500).schema.safeParse(since);
  if (ago.success) return Date.now() - ago.data;
  // A bare date would be read as UTC, and the ledger's days are local.
  const time = /^\d{4}-\d\d-\d\d/.test(since) && Date.parse(since.length === 10 ? `${since}T00:00` : since);
  if (!time) throw failure(`--since must be a date such as 2026-01-31, or a time ago such as 7d, not "${since}".`);
  return time;
}

function table(rows: readonly DailyUsage[]): string {
  const figures = Object.keys(HEADINGS) as Figure[];
  const sums = (some: readonly DailyUsage[]): string[] =>
    figures.map((figure) => some.reduce((sum, row) => sum + row[figure], 0).toLocaleString("en"));
  return columns([
    ["DAY", "MODEL", ...Object.values(HEADINGS)],
    ...rows.map((row) => [row.day, row.model, ...sums([row])]),
    ["total", "", ...sums(rows)],
  ]);
}
