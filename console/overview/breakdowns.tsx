// The tables of sums.
import type { ReactNode } from "react";
import type { UsageRow, UsageTotals } from "../../src/core/ledger.ts";
import type { Report } from "../../src/server/console/api.ts";
import { partlyKnown, whole } from "../lib/format.ts";
import { useParam } from "../lib/route.ts";
import { Choice } from "../ui/choice.tsx";
import { Card } from "../ui/page.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { tokensOf } from "./series.ts";

const BREAKDOWNS = [
  { value: "model", label: "Model" },
  { value: "day", label: "Day" },
  { value: "key", label: "Key" },
  { value: "agent", label: "Agent" },
  { value: "user", label: "Person" },
] as const;

const REQUESTS: Column<UsageTotals> = { title: "Requests", isFigure: true, cell: (row) => whole(row.requests) };
const INPUT: Column<UsageTotals> = { title: "Tokens in", isFigure: true, cell: (row) => whole(row.inputTokens) };
const OUTPUT: Column<UsageTotals> = { title: "Tokens out", isFigure: true, cell: (row) => whole(row.outputTokens) };
const COST: Column<UsageTotals> = { title: "Cost", isFigure: true, cell: partlyKnown };
const CHARGED: Column<UsageTotals> = {
  title: "Charged",
  isFigure: true,
  cell: ({ charged, unreportedTokens }) => partlyKnown({ cost: charged, unpricedTokens: unreportedTokens }),
};

export function Breakdowns({ report }: { readonly report: Report }): ReactNode {
  const choice = useParam("by", BREAKDOWNS, "model");
  const by = choice.value;
  const rows = report.by[by] as readonly UsageRow[];
  const title = BREAKDOWNS.find(({ value }) => value === by)?.label ?? "";
  const none = <span className="muted">{by === "key" ? "No named key" : "No hosted agent"}</span>;
  return (
    <Card title="Where it went" actions={<Choice label="Sum by" {...choice} />}>
      <Table
        label={`Sums by ${title.toLowerCase()}`}
        rows={by === "day" ? rows.toReversed() : rows.toSorted(dearestFirst)}
        columns={[
          { title, cell: (row) => row[by] ?? none },
          ...[REQUESTS, INPUT, OUTPUT, COST],
          ...(report.total.charged === null ? [] : [CHARGED]),
        ]}
      />
    </Card>
  );
}

export function Rebuilds({ rows }: { readonly rows: Report["rebuilds"] }): ReactNode {
  const reason = ({ reason, explanation }: Report["rebuilds"][number]): ReactNode => (
    <>
      {reason}
      <p className="muted small">{explanation}</p>
    </>
  );
  return (
    <Card title="What rebuilds cost" lead="These requests had to send their history again. Each is counted whole.">
      <Table
        label="Rebuilds by reason"
        rows={rows.toSorted(dearestFirst)}
        columns={[{ title: "Reason", cell: reason }, REQUESTS, INPUT, COST]}
      />
    </Card>
  );
}

function dearestFirst(a: UsageTotals, b: UsageTotals): number {
  return (b.cost ?? 0) - (a.cost ?? 0) || tokensOf(b) - tokensOf(a);
}
