import type { ReactNode } from "react";
import type { Status } from "../../src/server/console/api.ts";
import { counted } from "../lib/format.ts";
import { Stat } from "../ui/stat.tsx";
import { Problem } from "../ui/states.tsx";

export function Health({ status }: { readonly status: Status }): ReactNode {
  const { backend, version, demo, account, models, runs, cursorKey } = status;
  const working = demo ? "Simulated" : "Connected";
  return (
    <>
      <dl className="stats">
        <Stat label="Backend" note={`Caretgate ${version}`}>
          {backend}
        </Stat>
        <Stat label="Cursor account" note={counted(models.length, "model")}>
          {account.problem ? <span className="fault">Unavailable</span> : working}
        </Stat>
        <Stat label="Open runs" note="Parked ones included">
          {runs.open}
        </Stat>
        <Stat label="Parked runs" note="Waiting for tool results">
          {runs.parked}
        </Stat>
      </dl>
      {cursorKey.isSet && <Problem>{account.problem}</Problem>}
    </>
  );
}
