// The benchmark's table, in Markdown.
export interface Row {
  readonly work: string;
  readonly unit: string;
  /** One for each dialect, or one for all. */
  readonly cells: readonly Cell[];
  readonly target?: { readonly atMost: number } | { readonly atLeast: number };
  /** What the scores are in, if they are not ratios. */
  readonly scoreUnit?: string;
}

export interface Cell {
  /** What the gateway is compared with. */
  readonly floor: number;
  readonly value: number;
  /** What the target applies to. */
  readonly score: number;
  readonly cpuMs?: number;
}

export const HEADING = [
  "| Work | Floor | Gateway | Score | Target | Gateway's CPU, ms |",
  "|---|--:|--:|--:|---|--:|",
].join("\n");

export function format({ work, unit, cells, target, scoreUnit = "×" }: Row): string {
  const each = (show: (cell: Cell) => string): string => cells.map(show).join(" / ");
  const columns = [
    work,
    `${[...new Set(cells.map(({ floor }) => floor))].map(rounded).join(" / ")} ${unit}`,
    each(({ value }) => rounded(value)),
    `${each(({ score }) => score.toFixed(2))} ${scoreUnit}`,
    target ? verdict(target, cells) : "",
    each(({ cpuMs }) => (cpuMs === undefined ? "" : rounded(cpuMs))),
  ];
  return `| ${columns.join(" | ")} |`;
}

/** The row as plain ratios. Its target is for the usual floor, and says nothing of another build. */
export function asRatios({ work, unit, cells }: Row): Row {
  return { work, unit, cells: cells.map((cell) => ({ ...cell, score: cell.value / cell.floor })) };
}

function verdict(target: NonNullable<Row["target"]>, cells: readonly Cell[]): string {
  const isMet = cells.every(({ score }) => ("atMost" in target ? score <= target.atMost : score >= target.atLeast));
  return `${"atMost" in target ? `≤ ${target.atMost}` : `≥ ${target.atLeast}`}: ${isMet ? "met" : "**missed**"}`;
}

function rounded(value: number): string {
  return value >= 100 ? value.toFixed(0) : value.toFixed(value >= 10 ? 1 : 2);
}
