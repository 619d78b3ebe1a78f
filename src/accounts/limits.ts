// The budgets that hold for a principal, and how each is raised.
import { commandLine } from "../core/advice.ts";
import { OWNER } from "../core/ids.ts";
import type { Breakers } from "./account.ts";
import { type Budget, budgetsOf, type SpendingLimits } from "./budget.ts";
import type { NamedKey, Person } from "./person.ts";

const FLAGS: Readonly<Record<keyof SpendingLimits, string>> = {
  dailyTokens: "--daily-tokens",
  dailyDollars: "--daily-dollars",
  monthlyDollars: "--monthly-dollars",
};

export function budgetsOfPrincipal(breakers: Breakers, person: Person, key: NamedKey | undefined): Budget[] {
  const { dailyTokens, ...dollars } = breakers;
  const inSettings = (limit: string): string => `change Caretgate's breakers.${limit} and restart it`;
  const own = { name: person.name === OWNER ? "the owner" : person.name, spender: { owner: person.name } };
  const byAdmin = (limit: keyof SpendingLimits): string =>
    `an admin can run \`${commandLine(`users update ${person.name} ${FLAGS[limit]} N`)}\``;
  return [
    ...(key ? budgetsOfKey(key) : []),
    ...budgetsOf(person, { ...own, remedy: byAdmin }),
    ...budgetsOf(person.dailyTokens ? {} : { dailyTokens }, { ...own, remedy: inSettings }),
    ...budgetsOf(dollars, { name: "the gateway", spender: {}, remedy: inSettings }),
  ];
}

export function updateCommand({ owner, name }: NamedKey, change: string): string {
  return commandLine(`keys update ${name}${owner === OWNER ? "" : ` --user ${owner}`} ${change}`);
}

export function budgetsOfKey(key: NamedKey): Budget[] {
  return budgetsOf(key, {
    name: `the key "${key.name}"`,
    spender: { owner: key.owner, key_name: key.name },
    remedy: (limit) => `run \`${updateCommand(key, `${FLAGS[limit]} N`)}\``,
  });
}
