import { type ReactNode, useState } from "react";
import type { AddedKey, KeyList, KeyRow, Status } from "../../src/server/console/api.ts";
import { request } from "../lib/api.ts";
import { counted, dateAndTime, dollars, partlyKnown } from "../lib/format.ts";
import { useResource } from "../lib/queries.ts";
import { withQuery } from "../lib/route.ts";
import { useAction } from "../lib/use-action.ts";
import { Card, Page } from "../ui/page.tsx";
import { Snippet } from "../ui/snippet.tsx";
import { Empty, Loaded, Problem } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { NewKey } from "./new-key.tsx";

const COLUMNS: readonly Column<KeyRow>[] = [
  { title: "Name", cell: ({ name }) => <a href={withQuery("#/requests", { key: name })}>{name}</a> },
  { title: "May use", cell: grantsOf },
  { title: "Limits", cell: limitsOf },
  { title: "Expires", cell: expiryOf },
  { title: "Today", isFigure: true, cell: ({ today }) => partlyKnown(today) },
  { title: "This month", isFigure: true, cell: ({ thisMonth }) => partlyKnown(thisMonth) },
];

export function Keys({ status }: { readonly status: Status }): ReactNode {
  const query = useResource<KeyList>("/console/api/keys", 10_000);
  const [added, setAdded] = useState<AddedKey>();
  const { error, run } = useAction();

  async function remove(name: string): Promise<void> {
    if (!confirm(`Remove the key "${name}"? Whatever uses it stops working.`)) return;
    await request("DELETE", `/console/api/keys/${encodeURIComponent(name)}`);
    setAdded((shown) => (shown?.name === name ? undefined : shown));
  }

  const removal = ({ name }: KeyRow): ReactNode => (
    <button type="button" className="link fault" aria-label={`Remove ${name}`} onClick={() => run(() => remove(name))}>
      Remove
    </button>
  );

  return (
    <Page title="Keys" lead="Give each tool a key of its own. It runs on your account, and can approve nothing.">
      <NewKey status={status} onAdded={setAdded} />
      {added && (
        <div key={added.key} ref={focusOnce} tabIndex={-1}>
          <Card title="Copy the key now" lead="Only its hash is kept, so it is not shown again.">
            <Snippet label={added.name} text={added.key} />
          </Card>
        </div>
      )}
      <div className="keys">
        <Card title="Your keys" lead="Dollars are values at list price, in the gateway's day and month.">
          <Problem>{error?.message}</Problem>
          <Loaded query={query}>
            {({ keys }) =>
              keys.length === 0 ? (
                <Empty icon="keys" title="No named keys">
                  With one for each tool, the Overview tells their costs apart.
                </Empty>
              ) : (
                <Table
                  label="Named keys"
                  rows={keys}
                  keyOf={({ name }) => name}
                  columns={[...COLUMNS, { title: "Action", isFigure: true, cell: removal }]}
                />
              )
            }
          </Loaded>
        </Card>
      </div>
    </Page>
  );
}

function focusOnce(element: HTMLElement | null): void {
  element?.focus();
}

function grantsOf({ models, agents }: KeyRow): ReactNode {
  return (
    <>
      {models?.join(", ") ?? "Any model"}
      {agents.length > 0 && <div>Agents: {agents.join(", ")}</div>}
    </>
  );
}

function limitsOf({ dailyDollars, monthlyDollars, dailyTokens, requestsPerMinute }: KeyRow): ReactNode {
  const limits = [
    dailyDollars && `${dollars(dailyDollars)} a day`,
    monthlyDollars && `${dollars(monthlyDollars)} a month`,
    dailyTokens && `${counted(dailyTokens, "token")} a day`,
    requestsPerMinute && `${counted(requestsPerMinute, "request")} a minute`,
  ].filter(Boolean);
  return limits.length > 0 ? limits.map((limit) => <p key={limit}>{limit}</p>) : "None";
}

function expiryOf({ expiresAt }: KeyRow): ReactNode {
  if (expiresAt === undefined) return "Never";
  return expiresAt > Date.now() ? dateAndTime(expiresAt) : <span className="badge bad">Expired</span>;
}
