// Shapes the ledger's rows for the chart.
import type { DailyUsage, UsageTotals } from "../../src/core/ledger.ts";
import { compact, dollars, sum, whole } from "../lib/format.ts";

const MAX_SERIES = 5;

export interface Series {
  readonly name: string;
  readonly colour: string;
  readonly total: number;
  readonly byDay: ReadonlyMap<string, number>;
}

/** What the bars stand for. */
export interface Measure {
  readonly name: string;
  readonly of: (row: UsageTotals) => number;
  /** The least step of the scale. */
  readonly unit: number;
  readonly short: (value: number) => string;
  readonly exact: (value: number) => string;
}

export const MEASURES: Readonly<Record<"cost" | "tokens", Measure>> = {
  cost: { name: "Cost", of: ({ cost }) => cost ?? 0, unit: 0.01, short: dollars, exact: dollars },
  tokens: { name: "Tokens", of: tokensOf, unit: 1, short: compact, exact: whole },
};

export function tokensOf({ inputTokens, outputTokens }: UsageTotals): number {
  return inputTokens + outputTokens;
}

/** The largest first. Those for which there is no colour left share the last. */
export function byModel(rows: readonly DailyUsage[], { of }: Measure): readonly Series[] {
  const models = [...Map.groupBy(rows.filter(of), ({ model }) => model)].sort(
    ([, a], [, b]) => sum(b, of) - sum(a, of),
  );
  if (models.length > MAX_SERIES)
    models.push(["Other models", models.splice(MAX_SERIES - 1).flatMap(([, rows]) => rows)]);
  return models.map(([name, rows], index) => ({
    name,
    colour: `var(--model-${index})`,
    total: sum(rows, of),
    byDay: new Map([...Map.groupBy(rows, ({ day }) => day)].map(([day, rows]) => [day, sum(rows, of)])),
  }));
}
