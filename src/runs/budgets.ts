import { type Budget, periodAround } from "../accounts/budget.ts";
import { commandLine } from "../core/advice.ts";
import { CaretgateError } from "../core/error.ts";
import { dayOf } from "../core/ledger.ts";
import { formatDollars, roundDollars } from "../core/price.ts";
import type { Spending } from "../store/spending.ts";

export type Spend = Readonly<Record<Budget["unit"], number>>;

export const NO_SPEND: Spend = { tokens: 0, dollars: 0 };
const WARNING_SHARE = 0.8;

/** Holds spending to budgets. Its errors give no amounts, because some clients retry any text with 429 or 500 in it. */
export class Budgets {
  readonly #spending: Spending;
  readonly #warn: (message: string) => void;
  /** The period in which each budget is known to have been warned of. */
  readonly #warned = new Map<string, number>();

  constructor(spending: Spending, warn: (message: string) => void) {
    this.#spending = spending;
    this.#warn = warn;
  }

  /** Rejects if one of them is spent, naming the one that resets last. `unrecorded` is not in the ledger yet. */
  async check(budgets: readonly Budget[], unrecorded: Spend): Promise<void> {
    const now = Date.now();
    for (const budget of budgets.toSorted((a, b) => Number(a.period === "day") - Number(b.period === "day"))) {
      if ((await this.#spent(budget, now)) + unrecorded[budget.unit] < budget.limit) continue;
      const zone = new Intl.DateTimeFormat().resolvedOptions().timeZone;
      const day = dayOf(periodAround(budget.period, now).end);
      throw new CaretgateError(
        "breaker",
        `The ${budget.name} is spent. It resets at midnight, as ${day} begins (${zone}). To raise it, ${budget.remedy}.`,
      );
    }
  }

  /** Warns of each that is nearly spent: once in its period, on whichever node sees it first. */
  async review(budgets: readonly Budget[]): Promise<void> {
    const now = Date.now();
    for (const budget of budgets) {
      const { name, spender, period, unit, limit } = budget;
      const id = JSON.stringify([spender, period, unit, limit]);
      const { start } = periodAround(period, now);
      if (this.#warned.get(id) === start) continue;
      const spent = await this.#spent(budget, now);
      if (spent < roundDollars(WARNING_SHARE * limit)) continue;
      this.#warned.set(id, start);
      if (!(await this.#spending.claimWarning(id, start))) continue;
      const [used, all] = [spent, limit].map((sum) => (unit === "dollars" ? formatDollars(sum) : String(sum)));
      this.#warn(`The ${name} has reached 80%: ${used} of ${all} is spent. To raise it, ${budget.remedy}.`);
    }
  }

  async #spent({ period, spender, unit }: Budget, now: number): Promise<number> {
    return (await this.#spending.since(periodAround(period, now).start, spender))[unit];
  }
}

export function unpriced(id: string, { name }: Budget): CaretgateError {
  // Clients ask for Auto by that name, and its price may be given under either.
  const model = id === "default" ? "auto" : id;
  const remedy = `Choose a model that \`${commandLine("models")}\` shows a price for, or give "${model}" one in Caretgate's models.prices`;
  const message = `No price is known for ${model}, so the ${name} could not count it. ${remedy}.`;
  return new CaretgateError("breaker", message, { field: "model" });
}
