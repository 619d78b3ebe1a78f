// What people and named keys have in common on the command line.
import { type Allowances, NAME_RULE, VALID_NAME } from "../accounts/person.ts";
import { dollars, type Kind, wholeNumber } from "../app/settings/values.ts";
import { failure } from "../core/failure.ts";
import { formatDollars } from "../core/price.ts";

export interface AllowanceFlags {
  readonly models?: string;
  readonly agents?: string;
  readonly rateLimit?: string;
  readonly dailyTokens?: string;
  readonly dailyDollars?: string;
  readonly monthlyDollars?: string;
}

export const LIMIT_HEADINGS = ["REQUESTS/MIN", "TOKENS/DAY", "$/DAY", "$/MONTH"];

export function checkName(name: string): void {
  if (!VALID_NAME.test(name)) throw failure(NAME_RULE);
}

export function withFlags(now: Allowances, flags: AllowanceFlags): Allowances {
  const models = namesIn("--models", flags.models, ["any", "*"]) ?? now.models;
  return {
    models: models?.length ? models : undefined,
    agents: namesIn("--agents", flags.agents, ["none"]) ?? now.agents,
    requestsPerMinute: read("--rate-limit", wholeNumber(0), flags.rateLimit) ?? now.requestsPerMinute,
    dailyTokens: read("--daily-tokens", wholeNumber(0), flags.dailyTokens) ?? now.dailyTokens,
    dailyDollars: read("--daily-dollars", dollars, flags.dailyDollars) ?? now.dailyDollars,
    monthlyDollars: read("--monthly-dollars", dollars, flags.monthlyDollars) ?? now.monthlyDollars,
  };
}

export function limitCells({ requestsPerMinute, dailyTokens, dailyDollars, monthlyDollars }: Allowances): string[] {
  return [
    ...[requestsPerMinute, dailyTokens].map((count) => String(count || "-")),
    ...[dailyDollars, monthlyDollars].map((amount) => (amount ? formatDollars(amount) : "-")),
  ];
}

/** Gives an empty list for a word that lifts the flag, such as the one that `list` shows in its absence. */
function namesIn(flag: string, list: string | undefined, lifting: readonly string[]): string[] | undefined {
  if (list === undefined) return undefined;
  if (lifting.includes(list.trim().toLowerCase())) return [];
  const names = list.split(/[\s,]+/).filter(Boolean);
  const pattern = names.find((name) => /[*[\]]/.test(name));
  if (pattern) console.error(`${flag} takes plain names, so "${pattern}" is not read as a pattern or as parameters.`);
  return names;
}

function read(flag: string, { schema, allowed }: Kind<number>, given: string | undefined): number | undefined {
  const parsed = schema.optional().safeParse(given);
  if (!parsed.success) throw failure(`${flag} must be ${allowed}, not "${given}".`);
  return parsed.data;
}
