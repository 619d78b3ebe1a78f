import type { ModelPrice, PriceCalculation } from "@pydantic/genai-prices";
import { LRUCache } from "lru-cache";
import { dayOf } from "../core/ledger.ts";
import type { Price, Rates } from "../core/price.ts";

/** A price of the user's own. Without a rate for the cache, that is priced as other input. */
export type OwnRates = Pick<Rates, "input" | "output"> & Partial<Rates>;

const FAST_SUFFIX = /(-fast|\[fast=true\])$/;

/** What models cost: by the user's own prices, or else by the list that is installed. Nothing is fetched. */
export class Prices {
  readonly #own: ReadonlyMap<string, OwnRates>;
  readonly #found = new LRUCache<string, Promise<Price | undefined>>({ max: 1000 });

  constructor(own: Readonly<Record<string, OwnRates>> = {}) {
    this.#own = new Map(Object.entries(own).map(([name, rates]) => [keyOf(name), rates]));
  }

  /** Reads the list now, which the first look-up would do. */
  async load(): Promise<void> {
    await import("@pydantic/genai-prices");
  }

  /** Gives nothing if the price is not known. The list's standard rate never stands in for a fast one. */
  of(model: string, fast: boolean, at: number = Date.now()): Promise<Price | undefined> {
    const key = `${model} ${fast} ${dayOf(at)}`;
    const known = this.#found.get(key);
    if (known) return known;
    const found = this.#find(keyOf(model), fast, new Date(at));
    this.#found.set(key, found);
    return found;
  }

  /** The user's own prices that are for none of these models. */
  unused(models: readonly { readonly id: string }[]): string[] {
    const ids = new Set(models.flatMap(({ id }) => [keyOf(id), `${keyOf(id)}-fast`]));
    return [...this.#own.keys()].filter((key) => !ids.has(key));
  }

  async #find(model: string, fast: boolean, timestamp: Date): Promise<Price | undefined> {
    const id = model.replace(FAST_SUFFIX, "");
    if (!fast && id === model) return this.#ownPrice(id) ?? listPrice(id, false, timestamp);
    return this.#ownPrice(`${id}-fast`) ?? (await listPrice(id, true, timestamp)) ?? this.#ownPrice(id);
  }

  #ownPrice(id: string): Price | undefined {
    const own = this.#own.get(id);
    if (!own) return undefined;
    const rates = { ...own, cacheRead: own.cacheRead ?? own.input, cacheWrite: own.cacheWrite ?? own.input };
    return { source: "settings", ratesAt: () => rates };
  }
}

/** Auto has the id `default` on some routes, and `auto` on others. */
function keyOf(name: string): string {
  return name
    .toLowerCase()
    .replace(FAST_SUFFIX, "-fast")
    .replace(/^default$/, "auto");
}

async function listPrice(id: string, fast: boolean, timestamp: Date): Promise<Price | undefined> {
  const { calcPrice } = await import("@pydantic/genai-prices");
  const ofCursor = calcPrice({}, fast ? `${id}-fast` : id, { providerId: "cursor", timestamp });
  const ofMaker = (priceContext?: Record<string, string>): PriceCalculation | null =>
    // Cursor leaves the word "preview" out of Google's ids.
    calcPrice({}, id, { timestamp, priceContext }) ?? calcPrice({}, `${id}-preview`, { timestamp, priceContext });
  const prices = (ofCursor ?? ofMaker(fast ? { service_tier: "fast" } : undefined))?.model_price;
  if (prices?.input_mtok === undefined || prices.output_mtok === undefined) return undefined;
  // Asked for a tier that it does not have, the list gives the standard prices.
  if (fast && !ofCursor && rateIn(prices, "input", 0) === rateIn(ofMaker()?.model_price ?? {}, "input", 0))
    return undefined;
  return {
    source: "price_list",
    ratesAt(tokens) {
      const input = rateIn(prices, "input", tokens) ?? 0;
      return {
        input,
        output: rateIn(prices, "output", tokens) ?? 0,
        cacheRead: rateIn(prices, "cache_read", tokens) ?? input,
        cacheWrite: rateIn(prices, "cache_write", tokens) ?? input,
      };
    },
  };
}

function rateIn(prices: ModelPrice, kind: string, contextTokens: number): number | undefined {
  const rate = prices[`${kind}_mtok`];
  if (typeof rate !== "object") return rate;
  return rate.tiers.findLast(({ start }) => contextTokens > start)?.price ?? rate.base;
}
