import { isOwnCallId } from "../../core/ids.ts";
import type { Continuation, RebuildReason } from "../../runs/continuation.ts";
import type { Checkpoints, FoundCheckpoint } from "../../store/checkpoints.ts";
import type { Request } from "../request.ts";

/** A checkpoint that covers the first `length` messages of a request. */
export interface Base extends FoundCheckpoint {
  readonly length: number;
}

export interface Start {
  readonly base?: Base | undefined;
  readonly continuation: Continuation;
}

/**
 * Finds where a new run for this request starts. `notLive` says why it could not use a parked run, if it named one.
 * Even a rebuild starts from a checkpoint if there is one, and then repeats only the history after it.
 */
export async function findStart(
  request: Request,
  checkpoints: Checkpoints | undefined,
  notLive: RebuildReason | undefined,
): Promise<Start> {
  if (request.firstNewIndex === 0) return { continuation: { way: "new" } };
  const marks = request.digest.marks.filter(({ length }) => length < request.messages.length);
  let base: Base | undefined;
  let isKnownOtherwise = false;
  for (const mark of marks) {
    const found = await checkpoints?.find({ digest: mark.digest, system: request.setup.system });
    isKnownOtherwise ||= found === "other_system" && mark === marks[0];
    if (typeof found === "object") {
      base = { ...found, length: mark.length };
      break;
    }
  }
  if (base && base.length >= request.firstNewIndex) return { base, continuation: { way: "checkpoint" } };

  const reason = notLive ?? whyNoCheckpoint(request, checkpoints !== undefined, isKnownOtherwise);
  return { base, continuation: { way: "rebuilt", reason } };
}

function whyNoCheckpoint(
  { messages, firstNewIndex }: Request,
  isStored: boolean,
  isKnownOtherwise: boolean,
): RebuildReason {
  if (isKnownOtherwise) return "system_changed";
  const next = messages[firstNewIndex];
  if (next?.role === "tool") return isOwnCallId(next.callId) ? "run_gone" : "unknown_history";
  return isStored ? "unknown_history" : "storage_off";
}
