import type { ReactNode } from "react";
import type { BudgetList, BudgetRow } from "../../src/server/console/api.ts";
import { counted, dollars, fromNow, whole } from "../lib/format.ts";
import { useResource } from "../lib/queries.ts";
import { Card } from "../ui/page.tsx";
import { Sentence } from "../ui/sentence.tsx";
import { Loaded } from "../ui/states.tsx";

/** The share at which the gateway's log warns too. */
const NEARLY_SPENT = 0.8;

export function Budgets(): ReactNode {
  const query = useResource<BudgetList>("/console/api/budgets", 10_000);
  return (
    <Card title="Budgets" lead="Those that can stop your requests, in the gateway's present day or month.">
      <Loaded query={query}>
        {({ budgets }) =>
          budgets.length === 0 ? (
            <p className="muted">
              There are none. A <a href="#/keys">named key</a> can have its own.
            </p>
          ) : (
            <ul className="budgets">
              {budgets.map((budget) => (
                <Budget key={budget.name} {...budget} />
              ))}
            </ul>
          )
        }
      </Loaded>
    </Card>
  );
}

function Budget({ name, unit, limit, spent, resetsAt, remedy }: BudgetRow): ReactNode {
  const isSpent = spent >= limit;
  const isLow = spent >= NEARLY_SPENT * limit;
  const tone = isSpent ? "bad" : isLow ? "warn" : "good";
  return (
    <li className={tone}>
      <div className="row wraps">
        <span className="grows">
          The {name} {isLow && <span className={`badge ${tone}`}>{isSpent ? "Spent" : "Nearly spent"}</span>}
        </span>
        <strong>
          {unit === "dollars"
            ? `${dollars(spent)} of ${dollars(limit)}`
            : `${whole(spent)} of ${counted(limit, "token")}`}
        </strong>
      </div>
      <div className="track">
        <span style={{ width: `${Math.min(100, (100 * spent) / limit)}%` }} />
      </div>
      <p className="muted small">
        It resets {fromNow(resetsAt)}. {isLow && <Sentence text={remedy} />}
      </p>
    </li>
  );
}
