import { commandLine } from "../../core/advice.ts";
import type { ErrorCode } from "../../core/error.ts";
import type { RebuildReason } from "../../runs/continuation.ts";

export const EXPLANATIONS: Readonly<Record<RebuildReason, string>> = {
  unknown_history: "No checkpoint matched: the history was edited or compacted, came from elsewhere, or has expired.",
  history_changed: "The tool results came on a different history from the one that asked for them.",
  system_changed: "The system prompt or the required answer format changed.",
  tools_changed: "A tool was added, removed or given another schema in the middle of a tool loop.",
  model_changed: "The model changed in the middle of a tool loop.",
  results_missing: "The client went on without answering the model's calls.",
  ambiguous_calls: "The client did not keep the calls' ids, and more than one run had made exactly these calls.",
  run_gone: "The run that made the calls had expired, died or been answered already.",
  other_branch: "A subagent inherited its parent's history.",
  checkpoint_lost: "The checkpoint could no longer be used.",
  repair: "The first reply ignored the required tool or format, so the model was asked again.",
  compacted: "A hosted session's history had outgrown the model's window, and was compacted.",
  storage_off: "Checkpoints are off, because storage.keepContent is false.",
};

const SEE_CLIENT = "The client was given the full message.";

/** The ledger keeps only an error's code, since its message can quote a prompt. */
const REMEDIES: Readonly<Record<ErrorCode, string>> = {
  invalid_request: `Something in the request could not be used. ${SEE_CLIENT}`,
  too_large: "The request was past a size limit. Send less at once.",
  unauthenticated: "Cursor refused the account's key. Set a valid one, or run caretgate login.",
  forbidden: `A policy, your model list or Cursor does not allow this. ${SEE_CLIENT}`,
  not_found: "The request named something that is not stored, or no longer is.",
  model_not_found: "Choose a model from caretgate models, or configure an alias or a fallback.",
  conflict: `The session was not in a state that allows this. ${SEE_CLIENT}`,
  overflow: "The conversation no longer fits. Compact it, or start a new one.",
  rate_limited: "Too many requests in a short time. Clients wait and try again by themselves.",
  exhausted: "Cursor refused without saying why. Wait a little, or try another model.",
  quota: "The Cursor account's allowance is spent. Raise it in Cursor's dashboard, or wait for it to renew.",
  breaker: `A budget was spent, or a loop was stopped. ${SEE_CLIENT}`,
  busy: "Every run was in use, or the gateway was stopping. Try again, or raise maxOpenRuns.",
  unavailable: "The connection to Cursor failed. Run caretgate doctor; if the network blocks HTTP/2, use --http1.",
  timeout: "Cursor made no progress. Try again, or raise stallTimeout for a model that thinks in silence.",
  conversation_lost: "Cursor dropped the conversation in mid-reply. Send the request again.",
  invalid_output: "The model twice ignored the required tool or format. Simplify the schema, or try another model.",
  upstream: `Cursor reported a failure of its own. ${SEE_CLIENT}`,
  internal: "This is a bug in Caretgate. The log has the details under this request's id.",
};

/** Gives nothing for an outcome that is not an error. */
export function remedyFor(outcome: ErrorCode): string | undefined {
  return REMEDIES[outcome]?.replace(/caretgate (\w+)/, (_, command: string) => commandLine(command));
}
