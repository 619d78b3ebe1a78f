// Shapes the ledger's rows for the chart.
import type { DailyUsage } from "../../src/core/ledger.ts";
import { sum } from "../lib/format.ts";

const MAX_SERIES = 5;

export interface Series {
  readonly name: string;
  readonly colour: string;
  readonly total: number;
  readonly byDay: ReadonlyMap<string, number>;
}

export function tokensOf({ inputTokens, outputTokens }: DailyUsage): number {
  return inputTokens + outputTokens;
}

/** The most used models first. Those for which there is no colour left share the last. */
export function byModel(rows: readonly DailyUsage[]): readonly Series[] {
  const models = [...Map.groupBy(rows.filter(tokensOf), ({ model }) => model)].sort(
    ([, a], [, b]) => sum(b, tokensOf) - sum(a, tokensOf),
  );
  if (models.length > MAX_SERIES)
    models.push(["Other models", models.splice(MAX_SERIES - 1).flatMap(([, rows]) => rows)]);
  return models.map(([name, rows], index) => ({
    name,
    colour: `var(--model-${index})`,
    total: sum(rows, tokensOf),
    byDay: new Map([...Map.groupBy(rows, ({ day }) => day)].map(([day, rows]) => [day, sum(rows, tokensOf)])),
  }));
}

/** Local midnight on the first of the last `count` days. */
export function startOfPeriod(count: number): Date {
  const now = new Date();
  return new Date(now.getFullYear(), now.getMonth(), now.getDate() - count + 1);
}

/** Every day of the period, and any other in the rows: the gateway's time zone may not be the browser's. */
export function daysOf(count: number, rows: readonly DailyUsage[]): readonly string[] {
  const start = startOfPeriod(count);
  const period = Array.from({ length: count }, (_, index) =>
    new Date(Date.UTC(start.getFullYear(), start.getMonth(), start.getDate() + index)).toISOString().slice(0, 10),
  );
  return [...new Set([...period, ...rows.map(({ day }) => day)])].sort();
}
