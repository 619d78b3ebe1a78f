import type { SessionEvent } from "../../core/session.ts";

const SUMMARY_LENGTH = 160;

/** A line about what an agent is doing, for someone who is watching. Most events have none. */
export function activityOf(event: SessionEvent): string | undefined {
  switch (event.type) {
    case "tool.started":
      return `→ ${[event.subagent, event.tool].filter(Boolean).join(": ")} ${summary(JSON.stringify(event.args))}`;
    case "tool.finished":
      return `${event.isError ? "✗" : "←"} ${summary(event.output)}`;
    case "approval.resolved":
      return event.decision === "allow" ? "Allowed." : `Denied. ${event.reason ?? ""}`.trim();
    case "question.answered":
      return event.reason;
    case "answer.rejected":
      return `Asking for another answer, because ${summary(event.problem)}.`;
    case "checkout.started":
      return `Checking out ${event.url}.`;
    case "checkout.ready":
      return `On the branch ${event.branch}, from ${event.commit.slice(0, 12)}.`;
    case "history.compacted":
      return `The history was compacted, from ${event.tokensBefore} tokens to ${event.tokensAfter}.`;
    default:
      return undefined;
  }
}

export function summary(text: string): string {
  return text.slice(0, SUMMARY_LENGTH).toWellFormed().replace(/\s+/g, " ") + (text.length > SUMMARY_LENGTH ? "…" : "");
}
