// Times as they are given in flags. A date is a local one.
import { periodAround } from "../accounts/budget.ts";
import { timeUpTo } from "../app/settings/values.ts";
import { failure } from "../core/failure.ts";
import { dayOf } from "../core/ledger.ts";

const A_DATE = "a date such as 2026-01-31";
const { schema: length } = timeUpTo(36_500);

export function sinceOf(given: string): number {
  return pastTime("--since", given, "start");
}

/** A date is included whole. */
export function untilOf(given: string): number {
  return pastTime("--until", given, "end");
}

/** A key lasts through the date that is given. Gives nothing for `never`. */
export function expiryOf(given: string): number | undefined {
  if (given.trim().toLowerCase() === "never") return undefined;
  const time = timeOf(given, 1, "end");
  if (!time) throw failure(`--expires must be ${A_DATE}, a time from now such as 30d, or never, not "${given}".`);
  if (time <= Date.now()) throw failure(`--expires must be in the future, and ${given} is not.`);
  return time;
}

function pastTime(flag: string, given: string, edge: "start" | "end"): number {
  const time = timeOf(given, -1, edge);
  if (!time) throw failure(`${flag} must be ${A_DATE}, or a time ago such as 7d, not "${given}".`);
  return time;
}

function timeOf(given: string, direction: 1 | -1, edge: "start" | "end"): number | undefined {
  const { data: ms } = length.safeParse(given);
  if (ms) return Date.now() + direction * ms;
  const [, date, rest] = /^(\d{4}-\d\d-\d\d)(.*)$/.exec(given.trim()) ?? [];
  const noon = Date.parse(`${date}T12:00`);
  // JavaScript reads 30 February as a day in March.
  if (!noon || dayOf(noon) !== date) return undefined;
  return rest ? Date.parse(date + rest) : periodAround("day", noon)[edge];
}
