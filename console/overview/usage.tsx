import type { ReactNode } from "react";
import type { DailyUsage } from "../../src/core/ledger.ts";
import { compact, counted, percent, sum } from "../lib/format.ts";
import { Card } from "../ui/page.tsx";
import { Empty } from "../ui/states.tsx";
import { byModel, daysOf, tokensOf } from "./series.ts";
import { TokenChart } from "./token-chart.tsx";
import { WayShare } from "./way-share.tsx";

export function Usage({ rows, days }: { readonly rows: readonly DailyUsage[]; readonly days: number }): ReactNode {
  if (rows.length === 0) {
    return (
      <div className="card">
        <Empty icon="overview" title={`No requests in the last ${days} days`}>
          Connect a client below. Its tokens appear here, by day and model.
        </Empty>
      </div>
    );
  }
  const tokens = sum(rows, tokensOf);
  const part = (value: (row: DailyUsage) => number): string => percent(sum(rows, value) / (tokens || 1));
  const lead = `${compact(tokens)} in all · ${part((row) => row.cacheReadTokens)} read from cache · ${part((row) => row.estimatedTokens)} estimated`;
  return (
    <div className="charts">
      <Card title="Tokens" lead={lead}>
        <TokenChart days={daysOf(days, rows)} series={byModel(rows)} />
      </Card>
      <Card
        title="How requests continued"
        lead={counted(
          sum(rows, (row) => row.requests),
          "request",
        )}
      >
        <WayShare rows={rows} />
      </Card>
    </div>
  );
}
