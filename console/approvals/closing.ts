import type { Closing } from "../../src/server/console/api.ts";

type ClosingEvent = NonNullable<Closing["event"]>;

/** How an approval or a question ended, and who ended it. */
export function closingText(event: ClosingEvent): string {
  if (event.type === "question.answered")
    return event.answer === undefined ? `Not answered. ${event.reason ?? ""}` : `Answered: ${event.answer}`;
  const { decision, scope, decidedBy, reason } = event;
  const allowed = scope === "session" ? "Allowed for the session" : "Allowed";
  const verdict = decidedBy ? `${decision === "allow" ? allowed : "Denied"} by ${decidedBy}` : "Not decided";
  return reason ? `${verdict}. ${reason}` : verdict;
}
