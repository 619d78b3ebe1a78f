// Who pays for a turn, and within which budgets.
import type { Principal } from "../../accounts/account.ts";
import { type Budget, budgetsOf } from "../../accounts/budget.ts";
import type { Agent } from "../definitions/agent.ts";
import type { TakenTurn } from "../sessions/journal.ts";

export function principalOf({ session, task }: TakenTurn): Principal {
  return { owner: session.owner, keyName: task.keyName };
}

/** They are for all of the agent's sessions together, whoever started them. A subagent has those of its parent. */
export function budgetsOfAgent({ limits }: Agent, name: string): Budget[] {
  const { dailyDollars, monthlyDollars } = limits;
  return budgetsOf(
    { dailyDollars, monthlyDollars },
    {
      name: `the agent "${name}"`,
      spender: { agent: name },
      remedy: (limit) => `change limits.${limit} in its agent.ts`,
    },
  );
}
