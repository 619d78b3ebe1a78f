// The parts of a request that the table and the timeline both show.

import type { ReactNode } from "react";
import type { RequestRow } from "../../src/server/console/api.ts";
import { counted } from "../lib/format.ts";
import { WAYS } from "../lib/ways.ts";
import { Sentence } from "../ui/sentence.tsx";

interface Props {
  readonly request: RequestRow;
}

/** The outcomes that are not errors. Any other is an error's code. */
export const ENDING_LABELS = new Map([
  ["done", "Answered"],
  ["calls", "Called tools"],
  ["stop", "Stop sequence"],
  ["length", "Token limit"],
  ["cancelled", "Cancelled"],
  ["unfinished", "Unfinished"],
]);

export function Way({ request }: Props): ReactNode {
  const found = WAYS.find(({ way }) => way === request.way);
  return (
    found && (
      <span className={`badge way ${found.way}`} title={found.meaning}>
        {found.label}
      </span>
    )
  );
}

export function Outcome({ request }: Props): ReactNode {
  return ENDING_LABELS.get(request.outcome) ?? <span className="badge bad">Failed</span>;
}

export function isExplained({ reason, outcome }: RequestRow): boolean {
  return !!reason || !ENDING_LABELS.has(outcome);
}

export function Why({ request: { reason, explanation, outcome, remedy, count } }: Props): ReactNode {
  return (
    <>
      {reason && (
        <p className="why warn">
          <strong>{reason}</strong> {explanation}
        </p>
      )}
      {!ENDING_LABELS.has(outcome) && (
        <p className="why bad">
          <strong>{outcome}</strong> <Sentence text={remedy} />
          {count > 1 && ` This row also counts ${counted(count - 1, "later refusal")}, of any client and model.`}
        </p>
      )}
    </>
  );
}
