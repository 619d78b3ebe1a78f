import { type Budget, periodAround } from "../../accounts/budget.ts";
import { budgetsOfKey } from "../../accounts/limits.ts";
import type { Person } from "../../accounts/person.ts";
import type { ServerOptions } from "../options.ts";

/** A budget, with how much of it is spent in the period from `start` to `end`. */
export interface BudgetState extends Budget {
  readonly spent: number;
  readonly start: number;
  readonly end: number;
}

/** Every budget that can stop this person's requests: their own, the gateway's, their keys' and their agents'. */
export async function budgetsFor(person: Person, { team, store, host }: ServerOptions): Promise<BudgetState[]> {
  const budgets = [
    ...team.budgetsOf(person),
    ...(await store.keys.list(person.name)).flatMap(budgetsOfKey),
    ...((await host?.budgetsFor(person.name)) ?? []),
  ];
  return Promise.all(
    budgets.map(async (budget) => {
      const period = periodAround(budget.period, Date.now());
      const spent = await store.ledger.spending.since(period.start, budget.spender);
      return { ...budget, ...period, spent: spent[budget.unit] };
    }),
  );
}
