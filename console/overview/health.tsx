import type { ReactNode } from "react";
import type { Status } from "../../src/server/console/api.ts";
import { counted, fromNow } from "../lib/format.ts";
import { Stat } from "../ui/stat.tsx";
import { Notice, Problem } from "../ui/states.tsx";

const FAILURES: Readonly<Record<string, string>> = {
  unauthenticated: "Key refused",
  unavailable: "Unreachable",
  timeout: "No answer",
  quota: "Allowance spent",
  rate_limited: "Rate limited",
};

export function Health({ status }: { readonly status: Status }): ReactNode {
  const { backend, version, demo, account, runs, cursorKey } = status;
  const { problem, isWaiting, last } = account;
  return (
    <>
      <dl className="stats">
        <Stat label="Backend" note={`Caretgate ${version}`}>
          {backend}
        </Stat>
        <Stat label={demo ? "Cursor, simulated" : "Cursor"} note={noteOn(status)}>
          {problem || last?.remedy ? <span className="fault">{stateOf(status)}</span> : stateOf(status)}
        </Stat>
        <Stat label="Your open runs" note="Parked ones included">
          {runs.open}
        </Stat>
        <Stat label="Your parked runs" note="Waiting for tool results">
          {runs.parked}
        </Stat>
      </dl>
      {isWaiting && (
        <Notice>Cursor has not yet sent its list of models. The rest of this page does not need it.</Notice>
      )}
      {cursorKey.isSet && <Problem>{problem}</Problem>}
      {!problem && last?.remedy && <Problem>Your last request to Cursor failed. {last.remedy}</Problem>}
    </>
  );
}

/** Nothing stays connected to Cursor, so all that is known is how the last request went. */
function stateOf({ account: { problem, last }, cursorKey }: Status): string {
  if (!cursorKey.isSet) return "No key";
  if (problem) return "Unavailable";
  if (!last) return "Not used yet";
  return last.remedy ? (FAILURES[last.outcome] ?? "Failed") : "Answered";
}

function noteOn({ account: { problem, last }, models }: Status): string | undefined {
  if (problem) return "Its models cannot be listed";
  if (last) return `Your last request to it, ${fromNow(last.at)}`;
  return models.length > 0 ? `It lists ${counted(models.length, "model")}` : undefined;
}
