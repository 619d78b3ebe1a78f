/** Why upstream had to be sent history. docs/conversations.md explains each. */
export type RebuildReason =
  | "history_changed"
  | "system_changed"
  | "tools_changed"
  | "model_changed"
  | "results_missing"
  | "other_branch"
  | "ambiguous_calls"
  | "run_gone"
  | "checkpoint_lost"
  | "unknown_history"
  | "repair"
  | "compacted"
  | "storage_off";

export type Continuation =
  | { readonly way: "new" | "live" | "checkpoint"; readonly reason?: undefined }
  | { readonly way: "rebuilt"; readonly reason: RebuildReason };
