import type { Bill } from "../../core/price.ts";

/** Cursor's raw cost is 0 for use that it prices by the request, which says nothing of the tokens' value. */
export function toBill(cents: { rawCostCents: number; chargedCents: number } | undefined): Bill | undefined {
  if (!cents || ![cents.rawCostCents, cents.chargedCents].every((sum) => Number.isFinite(sum) && sum >= 0))
    return undefined;
  return { cost: cents.rawCostCents / 100 || undefined, charged: cents.chargedCents / 100 };
}
