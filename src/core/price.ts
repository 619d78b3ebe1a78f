import type { CostSource } from "./ledger.ts";
import type { Usage } from "./usage.ts";

/** US dollars for a million tokens. `input` is for what is neither read from the cache nor written to it. */
export interface Rates {
  readonly input: number;
  readonly output: number;
  readonly cacheRead: number;
  readonly cacheWrite: number;
}

export interface Price {
  readonly source: Exclude<CostSource, "cursor">;
  /** Some models cost more, for every token, once the context is past a certain size. */
  ratesAt(contextTokens: number): Rates;
}

/** Upstream's own figures, in US dollars. */
export interface Bill {
  /** The value at list price. Upstream gives none for use that it prices by the request. */
  readonly cost: number | undefined;
  readonly charged: number;
}

export function costOf({ input, output, cacheRead, cacheWrite }: Usage, rates: Rates): number {
  const uncached = Math.max(0, input - cacheRead - cacheWrite);
  const millionths =
    uncached * rates.input + cacheRead * rates.cacheRead + cacheWrite * rates.cacheWrite + output * rates.output;
  return millionths / 1e6;
}

/** Drops the error that adding fractions leaves, so that sums in any order are equal. */
export function roundDollars(dollars: number): number {
  return Math.round(dollars * 1e9) / 1e9;
}

const TO_THE_CENT = { style: "currency", currency: "USD" } as const;

/** To the cent. Use that is worth less than that is not shown as free. */
export function formatDollars(dollars: number): string {
  return dollars > 0 && dollars < 0.005 ? "<$0.01" : dollars.toLocaleString("en-US", TO_THE_CENT);
}
