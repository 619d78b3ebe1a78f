// The probes of what Cursor says that it charged.
import { randomUUID } from "node:crypto";
import type { Step } from "../../../core/turn/steps.ts";
import { addUsage, estimateText, NO_USAGE, type Usage } from "../../../core/usage.ts";
import { failed, note, type Outcome, ok, REPORT_IT, skipped } from "../finding.ts";
import { type Examination, user } from "./probe.ts";
import { filler } from "./words.ts";

/** Longer than the shortest prefix that any provider caches. */
const CACHED_BYTES = 32_000;

/** Cursor's own prompt may be cached for everyone, so reads prove nothing unless they cover this conversation's text. */
export async function cacheReads({ scratch, subject, branch }: Examination): Promise<Outcome> {
  if (scratch.upstream.backend.name === "acp") return note("acp reports no usage");
  if (!branch) return skipped("needs a checkpoint");
  const log = `Here is log ${randomUUID()}.\n${filler(CACHED_BYTES)}\nReply with OK.`;
  const { past: from } = await subject.ask({ messages: [user(log)] });
  if (!from) return skipped("needs a checkpoint");
  const { input, cacheRead } = billOf((await subject.ask({ from, messages: [user("Reply with OK again.")] })).steps);
  if (input === 0) return skipped("needs usage to be reported");
  const summary = `${cacheRead} of a follow-up's ${input} input tokens`;
  if (input - cacheRead < estimateText(log) / 2) return ok(summary);
  const advice =
    "Each follow-up is charged for its history as new input, so long conversations are dear. " +
    "Auto may change model between turns, which loses the cache: name one with --model.";
  return failed(`only ${summary}`, `${advice}\n${REPORT_IT}`);
}

export async function usage({ scratch, subject }: Examination): Promise<Outcome> {
  if (scratch.upstream.backend.name === "acp") return note("acp reports none, so it is estimated");
  const bills = subject.turns.map(billOf);
  const missing = bills.filter(({ input, output }) => input === 0 || output === 0);
  if (missing.length > 0) {
    const remedy = `The ledger and the daily budget cannot be relied on.\n${REPORT_IT}`;
    return failed(`not reported for ${missing.length} of ${bills.length} turns`, remedy);
  }
  const { input, output } = bills.reduce(addUsage);
  return ok(`${input} tokens in and ${output} out, over ${bills.length} turns`);
}

/** What Cursor reported for a turn, without our estimates. */
function billOf(steps: readonly Step[]): Usage {
  return steps.map(({ billed = NO_USAGE }) => billed).reduce(addUsage, NO_USAGE);
}
