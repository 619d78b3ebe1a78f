import { type ReactNode, useState } from "react";
import type { Status, UsageReport } from "../../src/server/console/api.ts";
import { useResource } from "../lib/queries.ts";
import { Choice } from "../ui/choice.tsx";
import { Page } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { Clients } from "./clients.tsx";
import { CursorKey } from "./cursor-key.tsx";
import { Health } from "./health.tsx";
import { Models } from "./models.tsx";
import { startOfPeriod } from "./series.ts";
import { Usage } from "./usage.tsx";

const PERIODS = [7, 30, 90].map((value) => ({ value, label: `${value} days` }));

export function Overview({ status }: { readonly status: Status }): ReactNode {
  const [days, setDays] = useState(30);
  const usage = useResource<UsageReport>(`/console/api/usage?since=${+startOfPeriod(days)}`, 10_000);
  return (
    <Page
      title="Overview"
      lead="How the gateway is doing, and what it has cost."
      actions={<Choice label="Period" value={days} options={PERIODS} onChange={setDays} />}
    >
      <Health status={status} />
      {status.cursorKey.canSet && <CursorKey isSet={status.cursorKey.isSet} />}
      <Loaded query={usage}>{(report) => <Usage rows={report.days} days={days} />}</Loaded>
      <Clients flags={status.commandFlags} />
      {status.models.length > 0 && <Models models={status.models} />}
    </Page>
  );
}
