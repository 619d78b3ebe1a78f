import type { ReactNode } from "react";
import type { Report, Status } from "../../src/server/console/api.ts";
import { useResource } from "../lib/queries.ts";
import { useParam } from "../lib/route.ts";
import { Choice } from "../ui/choice.tsx";
import { Page } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { Budgets } from "./budgets.tsx";
import { Clients } from "./clients.tsx";
import { CursorKey } from "./cursor-key.tsx";
import { Health } from "./health.tsx";
import { Models } from "./models.tsx";
import { Scope } from "./scope.tsx";
import { Usage } from "./usage.tsx";

const PERIODS = [
  { value: "7", label: "7 days" },
  { value: "30", label: "30 days" },
  { value: "90", label: "90 days" },
] as const;
const MINE = { value: "mine", label: "Mine" } as const;
const EVERYONE = { value: "everyone", label: "Everyone" } as const;

export function Overview({ status }: { readonly status: Status }): ReactNode {
  const isAdmin = status.user.role === "admin";
  const period = useParam("days", PERIODS, "30");
  const scope = useParam("scope", isAdmin ? [EVERYONE, MINE] : [MINE], isAdmin ? "everyone" : "mine");
  const report = useResource<Report>(`/console/api/report?days=${period.value}&scope=${scope.value}`, 10_000);
  return (
    <Page
      title="Overview"
      lead="How the gateway is doing, and what it has cost."
      actions={
        <div className="row wraps">
          {isAdmin && <Choice label="Whose requests" {...scope} />}
          <Choice label="Period" {...period} />
        </div>
      }
    >
      <Health status={status} />
      {status.cursorKey.canSet && <CursorKey isSet={status.cursorKey.isSet} />}
      <Loaded query={report}>
        {(report) => (
          <>
            <Scope report={report} status={status} days={period.value} isMine={scope.value === "mine"} />
            <Usage report={report} />
          </>
        )}
      </Loaded>
      <Budgets />
      <Clients status={status} />
      {status.models.length > 0 && <Models models={status.models} />}
    </Page>
  );
}
