import type { ReactNode } from "react";
import type { UsageTotals } from "../../src/core/ledger.ts";
import type { Report } from "../../src/server/console/api.ts";
import { compact, counted, dollars, percent, whole } from "../lib/format.ts";
import { useParam } from "../lib/route.ts";
import { Choice } from "../ui/choice.tsx";
import { Card } from "../ui/page.tsx";
import { Stat } from "../ui/stat.tsx";
import { Empty } from "../ui/states.tsx";
import { Breakdowns, Rebuilds } from "./breakdowns.tsx";
import { Chart } from "./chart.tsx";
import { byModel, MEASURES, tokensOf } from "./series.ts";
import { WayShare } from "./way-share.tsx";

const CHARTS = [
  { value: "cost", label: "Dollars" },
  { value: "tokens", label: "Tokens" },
] as const;

export function Usage({ report }: { readonly report: Report }): ReactNode {
  const { total, dates, daily, rebuilds } = report;
  const chart = useParam("chart", CHARTS, total.cost ? "cost" : "tokens");
  const measure = MEASURES[chart.value];
  if (total.requests === 0) {
    return (
      <div className="card">
        <Empty icon="overview" title="No requests in this period">
          Connect a client below. Its cost and tokens appear here, by day and model.
        </Empty>
      </div>
    );
  }
  const leftOut = chart.value === "cost" && total.unpricedTokens > 0 && "Models with no known price are left out.";
  return (
    <>
      <Totals total={total} />
      <div className="charts">
        <Card title={`${measure.name} by day`} lead={leftOut} actions={<Choice label="Chart" {...chart} />}>
          <Chart days={dates} series={byModel(daily, measure)} measure={measure} />
        </Card>
        <Card title="How requests continued" lead={counted(total.requests, "request")}>
          <WayShare total={total} />
        </Card>
      </div>
      <Breakdowns report={report} />
      {rebuilds.length > 0 && <Rebuilds rows={rebuilds} />}
    </>
  );
}

function Totals({ total }: { readonly total: UsageTotals }): ReactNode {
  const { cost, charged, unpricedTokens, unreportedTokens, inputTokens, outputTokens } = total;
  const without = (tokens: number): string | false => tokens > 0 && `Leaves out ${counted(tokens, "token")}`;
  const unpriced = without(unpricedTokens);
  return (
    <dl className="stats totals">
      <Stat label="Cost at list price" note={unpriced ? `${unpriced} with no known price` : "It is not a bill"}>
        {dollars(cost)}
      </Stat>
      <Stat
        label="Charged by Cursor"
        note={charged === null ? "Cursor has not said" : without(unreportedTokens) || "Use within a plan is free"}
      >
        {dollars(charged)}
      </Stat>
      <Stat label="Tokens in" note={`${percent(total.cacheReadTokens / (inputTokens || 1))} read from cache`}>
        <span title={whole(inputTokens)}>{compact(inputTokens)}</span>
      </Stat>
      <Stat
        label="Tokens out"
        note={`${percent(total.estimatedTokens / (tokensOf(total) || 1))} of all tokens are estimates`}
      >
        <span title={whole(outputTokens)}>{compact(outputTokens)}</span>
      </Stat>
    </dl>
  );
}
