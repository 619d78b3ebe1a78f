/** Where a cost comes from: Cursor's own figure, or an estimate by the price list or by `models.prices`. */
export type CostSource = "cursor" | "price_list" | "settings";

/** What one request, or one step of a hosted turn, cost. It holds nothing that was said. */
export interface LedgerEntry {
  readonly id: string;
  readonly at: number;
  readonly owner: string;
  /** The named key that it came with. */
  readonly key_name: string | null;
  /** The agent whose session it belongs to, which is then the `conversation`. */
  readonly agent: string | null;
  readonly client: string;
  readonly model: string;
  readonly is_fast: 0 | 1;
  readonly conversation: string | null;
  readonly way: string | null;
  readonly reason: string | null;
  readonly outcome: string;
  /** How many requests it stands for: more than one only in a flood of refusals. */
  readonly count: number;
  readonly first_output_ms: number | null;
  readonly duration_ms: number;
  readonly input_tokens: number;
  readonly output_tokens: number;
  readonly cache_read_tokens: number;
  readonly cache_write_tokens: number;
  readonly reasoning_tokens: number;
  readonly estimated: 0 | 1;
  /** Its value at list price, in US dollars. Null if that is not known. */
  readonly cost: number | null;
  readonly cost_source: CostSource | null;
  /** What Cursor charged for it, in US dollars: 0 within a plan. Null unless Cursor has said. */
  readonly charged: number | null;
}

/** The outcomes that are not errors. Any other is an error's code. */
export const ENDINGS = ["done", "calls", "stop", "length", "cancelled", "unfinished"] as const;

/** The money in some entries, in US dollars. */
export interface CostTotals {
  /** The value at list price of those that have one. Null if tokens were used and none has. */
  readonly cost: number | null;
  /** The input and output tokens that `cost` leaves out. */
  readonly unpricedTokens: number;
  /** What Cursor charged for those of which it has said. Null if it has said of none. */
  readonly charged: number | null;
  /** The input and output tokens that `charged` leaves out. */
  readonly unreportedTokens: number;
}

/** The sums of some entries. Input includes cache reads and writes, and output includes reasoning. */
export interface UsageTotals extends CostTotals {
  readonly requests: number;
  readonly new: number;
  readonly live: number;
  readonly checkpoint: number;
  readonly rebuilt: number;
  readonly inputTokens: number;
  readonly outputTokens: number;
  readonly cacheReadTokens: number;
  readonly cacheWriteTokens: number;
  readonly reasoningTokens: number;
  /** How many of the input and output tokens are our estimates, because upstream never reported them. */
  readonly estimatedTokens: number;
}

/** What entries can be summed by. `reason` is that of a rebuild. */
export const GROUPINGS = ["day", "month", "model", "client", "key", "user", "agent", "reason"] as const;

export type Grouping = (typeof GROUPINGS)[number];

export type UsageRow<By extends Grouping = Grouping> = UsageTotals & {
  readonly [Name in By]: Name extends "key" | "agent" | "reason" ? string | null : string;
};

export type DailyUsage = UsageRow<"day" | "model">;

/** The local date, as YYYY-MM-DD. */
export function dayOf(time: number): string {
  const date = new Date(time);
  const twoDigits = (value: number): string => String(value).padStart(2, "0");
  return `${date.getFullYear()}-${twoDigits(date.getMonth() + 1)}-${twoDigits(date.getDate())}`;
}
