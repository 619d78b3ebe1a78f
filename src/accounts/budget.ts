/** Limits on what may be spent, by the server's calendar. One that is 0 or absent is no limit. */
export interface SpendingLimits {
  readonly dailyTokens?: number | undefined;
  readonly dailyDollars?: number | undefined;
  readonly monthlyDollars?: number | undefined;
}

/** Picks out entries of the ledger. Empty, it is everyone. */
export interface Spender {
  readonly owner?: string;
  readonly key_name?: string;
  readonly agent?: string;
}

/** Someone or something that has limits. */
export interface BudgetHolder {
  /** Completes "the budget of …". */
  readonly name: string;
  readonly spender: Spender;
  /** Says how to raise a limit, as the end of a sentence that begins "To raise it, ". */
  remedy(limit: keyof SpendingLimits): string;
}

export interface Budget {
  /** Such as `daily token budget of the key "codex"`. */
  readonly name: string;
  readonly spender: Spender;
  readonly period: "day" | "month";
  readonly unit: "tokens" | "dollars";
  readonly limit: number;
  readonly remedy: string;
}

const KINDS = [
  { setting: "monthlyDollars", name: "monthly budget", period: "month", unit: "dollars" },
  { setting: "dailyDollars", name: "daily budget", period: "day", unit: "dollars" },
  { setting: "dailyTokens", name: "daily token budget", period: "day", unit: "tokens" },
] as const;

export function budgetsOf(limits: SpendingLimits, holder: BudgetHolder): Budget[] {
  return KINDS.filter(({ setting }) => limits[setting]).map(({ setting, name, period, unit }) => {
    const limit = limits[setting] as number;
    const { spender } = holder;
    return { name: `${name} of ${holder.name}`, spender, period, unit, limit, remedy: holder.remedy(setting) };
  });
}

/** When the period that holds this time began, and when it ends. */
export function periodAround(period: Budget["period"], time: number): { start: number; end: number } {
  const now = new Date(time);
  const midnight = (offset: number): number =>
    period === "day"
      ? new Date(now.getFullYear(), now.getMonth(), now.getDate() + offset).getTime()
      : new Date(now.getFullYear(), now.getMonth() + offset).getTime();
  return { start: midnight(0), end: midnight(1) };
}
