import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { periodAround } from "../../accounts/budget.ts";
import { CaretgateError } from "../../core/error.ts";
import { parseBody } from "../../core/input/parse.ts";
import { dayOf, type Grouping, type UsageRow } from "../../core/ledger.ts";
import { sumOf } from "../../store/usage.ts";
import type { ServerOptions } from "../options.ts";
import type { BudgetList, Report, UsageReport } from "./api.ts";
import { budgetsFor } from "./budgets.ts";
import { explanationOf } from "./rebuilds.ts";
import { howToRaise } from "./remedies.ts";

const DAY_MS = 86_400_000;

const reportQuery = z.object({
  days: z.coerce.number().int().min(1).max(400).default(30),
  scope: z.enum(["mine", "everyone"]).default("mine"),
});

/** Sums of the ledger, and budgets. Only an admin may see sums that are not their own. */
export function usageRoutes(app: FastifyInstance, options: ServerOptions): void {
  const { usage } = options.store.ledger;

  app.get("/console/api/usage", async ({ person, query }): Promise<UsageReport> => {
    const { since } = parseBody(z.object({ since: z.coerce.number().int().min(0).default(0) }), query);
    return { days: await usage.by(["day", "model"], { since, owner: person.name }) };
  });

  app.get("/console/api/report", async ({ person, query }): Promise<Report> => {
    const { days, scope } = parseBody(reportQuery, query);
    if (scope === "everyone" && person.role !== "admin")
      throw new CaretgateError("forbidden", "Only an admin can see everyone's figures.");
    // The window is that of `caretgate usage --since 30d`.
    const since = Date.now() - days * DAY_MS;
    // One pass over the ledger serves every table.
    const rows = await usage.by(["day", "model", "key", "agent", "user", "reason"], {
      since,
      ...(scope === "mine" && { owner: person.name }),
    });
    const rebuilds = regrouped(
      rows.filter(({ rebuilt }) => rebuilt > 0),
      ["reason"],
    );
    return {
      since,
      timeZone: new Intl.DateTimeFormat().resolvedOptions().timeZone,
      dates: datesFrom(since),
      total: sumOf(rows),
      daily: regrouped(rows, ["day", "model"]),
      by: {
        day: regrouped(rows, ["day"]),
        model: regrouped(rows, ["model"]),
        key: regrouped(rows, ["key"]),
        agent: regrouped(rows, ["agent"]),
        user: regrouped(rows, ["user"]),
      },
      rebuilds: rebuilds.map((row) => ({ ...row, explanation: explanationOf(row.reason) })),
    };
  });

  app.get(
    "/console/api/budgets",
    async ({ person }): Promise<BudgetList> => ({
      budgets: (await budgetsFor(person, options)).map((budget) => {
        const { name, unit, limit, spent, end } = budget;
        return { name, unit, limit, spent, resetsAt: end, remedy: howToRaise(budget, person) };
      }),
    }),
  );
}

function regrouped<By extends Grouping>(rows: readonly UsageRow<NoInfer<By>>[], by: readonly By[]): UsageRow<By>[] {
  const groups = Map.groupBy(rows, (row) => JSON.stringify(Object.fromEntries(by.map((name) => [name, row[name]]))));
  return Array.from(groups, ([names, group]) => ({ ...JSON.parse(names), ...sumOf(group) }));
}

/** Every local date from that of `time` to today. */
function datesFrom(time: number): string[] {
  const dates = [];
  for (let at = time; at <= Date.now(); at = periodAround("day", at).end) dates.push(dayOf(at));
  return dates;
}
