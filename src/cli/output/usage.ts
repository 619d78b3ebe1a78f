import type { CostTotals, Grouping, UsageRow, UsageTotals } from "../../core/ledger.ts";
import { formatDollars } from "../../core/price.ts";
import { columns } from "./columns.ts";

export interface UsageSummary {
  readonly by: readonly Grouping[];
  readonly rows: readonly UsageRow[];
  readonly total: UsageTotals;
  readonly rebuilds: readonly UsageRow<"reason">[];
}

type Column = readonly [heading: string, cell: (totals: UsageTotals) => string];

const count = (figure: keyof UsageTotals) => (totals: UsageTotals) => Number(totals[figure]).toLocaleString("en");

const MONEY: readonly Column[] = [
  ["LIST COST", costCell],
  ["UNPRICED TOKENS", count("unpricedTokens")],
];
const FIGURES: readonly Column[] = [
  ["REQUESTS", count("requests")],
  ["REBUILT", count("rebuilt")],
  ["INPUT", count("inputTokens")],
  ["OF IT CACHED", count("cacheReadTokens")],
  ["OUTPUT", count("outputTokens")],
  ["ESTIMATED", count("estimatedTokens")],
  ...MONEY,
];
const CHARGED: Column = ["CHARGED", ({ charged }) => (charged === null ? "unknown" : formatDollars(charged))];

export function costCell({ cost }: Pick<CostTotals, "cost">): string {
  return cost === null ? "unknown" : formatDollars(cost);
}

export function usageTables({ by, rows, total, rebuilds }: UsageSummary): string {
  const figures = total.charged === null ? FIGURES : [...FIGURES, CHARGED];
  const cells = (totals: UsageTotals, some: readonly Column[]): string[] => some.map(([, cell]) => cell(totals));
  const main = columns([
    [...by.map((name) => name.toUpperCase()), ...figures.map(([heading]) => heading)],
    ...rows.map((row) => [...by.map((name) => row[name] ?? "-"), ...cells(row, figures)]),
    [...by.map((_, at) => (at === 0 ? "total" : "")), ...cells(total, figures)],
  ]);
  const ofRebuilds: readonly Column[] = [["REBUILT", count("rebuilt")], ["INPUT", count("inputTokens")], ...MONEY];
  const reasons = columns([
    ["REASON FOR A REBUILD", ...ofRebuilds.map(([heading]) => heading)],
    ...rebuilds.map((row) => [row.reason ?? "-", ...cells(row, ofRebuilds)]),
  ]);
  return [main, ...(rebuilds.length > 0 ? [reasons] : []), notes(total).join("\n")].join("\n\n");
}

function notes(total: UsageTotals): string[] {
  const [unpriced, unreported] = [count("unpricedTokens")(total), count("unreportedTokens")(total)];
  const leftOut = total.unreportedTokens > 0 ? ` It has not said for ${unreported} tokens.` : "";
  return [
    "LIST COST is the value at list price, in US dollars. It is not a bill: use within a plan is charged nothing.",
    ...(total.unpricedTokens > 0
      ? [`It leaves out ${unpriced} tokens of models with no known price. The setting models.prices gives them one.`]
      : []),
    total.charged === null
      ? "Cursor has not said what it charged."
      : `CHARGED is what Cursor says that it charged.${leftOut}`,
  ];
}
