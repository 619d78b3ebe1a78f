import type { CostTotals } from "../../src/core/ledger.ts";
import { formatDollars } from "../../src/core/price.ts";

export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
export const whole = new Intl.NumberFormat("en").format;
export const shortDate = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" }).format;
export const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" }).format;

const relative = new Intl.RelativeTimeFormat("en");

export function fromNow(time: number): string {
  const minutes = Math.round((time - Date.now()) / 60_000);
  if (minutes === 0) return "just now";
  if (Math.abs(minutes) < 60) return relative.format(minutes, "minute");
  const hours = Math.round(minutes / 60);
  return Math.abs(hours) < 48 ? relative.format(hours, "hour") : relative.format(Math.round(hours / 24), "day");
}

/** Only none is 0%, and only all is 100%. */
export function percent(share: number): string {
  const rounded = Math.round(100 * share);
  if (rounded === 0 && share > 0) return "<1%";
  return rounded === 100 && share < 1 ? ">99%" : `${rounded}%`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${ms} ms`;
  return ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.round(ms / 60_000)} min`;
}

/** In the browser's time zone, unless another is given. */
export function dateAndTime(time: number, timeZone?: string): string {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short", timeZone });
}

/** An amount that is not known is never shown as 0. */
export function dollars(amount: number | null): string {
  return amount === null ? "Unknown" : formatDollars(amount);
}

/** A cost, with a mark if it leaves some tokens out. */
export function partlyKnown({ cost, unpricedTokens }: Pick<CostTotals, "cost" | "unpricedTokens">): string {
  return dollars(cost) + (cost !== null && unpricedTokens > 0 ? " + unknown" : "");
}

export function counted(count: number, noun: string): string {
  return `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function sum<T>(items: readonly T[], value: (item: T) => number): number {
  return items.reduce((total, item) => total + value(item), 0);
}
