import { expect, test } from "vitest";
import {
  NOT_RUN,
  OUTCOME_UNKNOWN,
  outcomeOf,
  SUBAGENT_CUT_OFF,
  TURN_ENDED_FIRST,
} from "../../src/core/call-outcome.ts";
import { denial } from "../../src/policy/enforce.ts";

test.each([
  [NOT_RUN, "not-run"],
  ["This call was approved, but has not run because the connection was lost.", "not-run"],
  [TURN_ENDED_FIRST, "not-run"],
  [OUTCOME_UNKNOWN, "cut-off"],
  [`${SUBAGENT_CUT_OFF}\n\nIts call: shell`, "cut-off"],
  [denial("This call", { action: "deny", reason: "No." }), "denied"],
  ["Exit code 1", "failed"],
])("the error %j is of a call that is %s", (output, outcome) => {
  expect(outcomeOf({ output, isError: true })).toBe(outcome);
  expect(outcomeOf({ output, isError: false })).toBe("done");
});
