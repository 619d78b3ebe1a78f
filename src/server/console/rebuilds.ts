import type { RebuildReason } from "../../runs/continuation.ts";

const EXPLANATIONS: Readonly<Record<RebuildReason, string>> = {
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

/** Why a request was rebuilt, in words. */
export function explanationOf(reason: string | null): string | undefined {
  return EXPLANATIONS[reason as RebuildReason];
}
