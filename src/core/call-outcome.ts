// The results that Caretgate logs for a call that has none of its own. The log keeps only their words.

export const NOT_RUN = "This call has not run, because the connection was lost first.";
export const TURN_ENDED_FIRST = "This call was not run: the turn ended first.";
export const OUTCOME_UNKNOWN = "This call was cut off. It may or may not have run, and has not been run again.";
export const SUBAGENT_CUT_OFF =
  "The subagent was cut off while it waited for an approval. If its work is unfinished, give it a new task for the rest.";
export const UNATTENDED = "This call was denied: it needs an approval, and nobody is there to give one.";

export type CallOutcome = "done" | "failed" | "denied" | "not-run" | "cut-off";

const BY_OPENING: readonly (readonly [string, CallOutcome])[] = [
  [NOT_RUN, "not-run"],
  // What older logs have in place of the line above.
  ["This call was approved, but has not run", "not-run"],
  [TURN_ENDED_FIRST, "not-run"],
  [OUTCOME_UNKNOWN, "cut-off"],
  [SUBAGENT_CUT_OFF, "cut-off"],
  [UNATTENDED, "denied"],
  ["This call was denied by policy.", "denied"],
];

/** Tells a call that failed from one that never ran, or whose end nobody saw. */
export function outcomeOf({ output, isError }: { readonly output: string; readonly isError: boolean }): CallOutcome {
  if (!isError) return "done";
  return BY_OPENING.find(([opening]) => output.slice(0, 200).includes(opening))?.[1] ?? "failed";
}
