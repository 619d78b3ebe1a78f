import { isDeepStrictEqual } from "node:util";
import { isOwnCallId } from "../../core/ids.ts";
import type { ClientMessage } from "../../core/transcript.ts";
import type { Continuation, RebuildReason } from "../../runs/continuation.ts";
import type { CheckpointListing, Checkpoints, FoundCheckpoint } from "../../store/checkpoints.ts";
import type { Request } from "../request.ts";
import { type HistoryKey, keepsTo } from "./digest.ts";

export interface Start {
  readonly checkpoint?: FoundCheckpoint | undefined;
  /** How many of the request's messages the checkpoint covers. */
  readonly length: number;
  readonly continuation: Continuation;
  /** The conversation in which the last turn has a checkpoint, if that is only under another system prompt. */
  readonly replaces?: string | undefined;
}

/** A request that parts from each of its latest turns, this many, is rebuilt whole. */
const MAX_TURNS_BACK = 32;

/** Finds where a new run for this request starts. `notLive` says why it could not use a parked run, if it named one. */
export async function findStart(
  request: Request,
  checkpoints: Checkpoints | undefined,
  notLive: RebuildReason | undefined,
): Promise<Start> {
  if (request.firstNewIndex === 0) return { length: 0, continuation: { way: "new" } };
  const { replaces, ...found } = await latestCheckpoint(request, checkpoints);
  if (found.length >= request.firstNewIndex) return { ...found, continuation: { way: "checkpoint" } };
  const reason = notLive ?? (replaces ? "system_changed" : whyNoCheckpoint(request, checkpoints !== undefined));
  return { ...found, replaces, continuation: { way: "rebuilt", reason } };
}

async function latestCheckpoint(
  { messages, digest, setup: { system } }: Request,
  checkpoints: Checkpoints | undefined,
): Promise<Omit<Start, "continuation">> {
  const lengths = turnEnds(messages);
  const [latest] = lengths;
  if (!checkpoints || latest === undefined) return { length: 0 };
  // Nearly every follow-up ends here, after one query.
  const exact = await checkpoints.find({ digest: digest.keyAt(latest).digest, system });
  if (typeof exact === "object") return { checkpoint: exact, length: latest };

  const keys = lengths.map((length) => ({ length, ...digest.keyAt(length) }));
  const listed = await checkpoints.list(keys.flatMap(({ digest, outline }) => [digest, outline.digest]));
  const replaces = listed.find((one) => one.system !== system && fits(one, keys[0] as HistoryKey))?.conversation;
  for (const key of keys) {
    const chosen = choose(
      listed.filter((one) => one.system === system && fits(one, key)),
      key,
    );
    const checkpoint = chosen && (await checkpoints.find(chosen));
    if (typeof checkpoint === "object") return { checkpoint, length: key.length, replaces };
  }
  return { length: 0, replaces };
}

function fits({ digest, outline }: CheckpointListing, key: HistoryKey): boolean {
  return digest === key.digest || (outline.digest === key.outline.digest && keepsTo(key.outline, outline.reminders));
}

/** Chats that differed only in the reminders that they have dropped cannot be told apart, so neither is chosen. */
function choose(fitting: readonly CheckpointListing[], { outline }: HistoryKey): CheckpointListing | undefined {
  const [first] = fitting;
  const same = fitting.find((one) => one.outline.reminders.length === outline.reminders.length);
  return same ?? (fitting.every((one) => isDeepStrictEqual(one.outline, first?.outline)) ? first : undefined);
}

/**
 * The lengths at which an earlier turn may have ended, latest first. A turn ends with an answer or, if the model had
 * nothing to add, with the results of its last calls.
 */
function turnEnds(messages: readonly ClientMessage[]): number[] {
  const lengths: number[] = [];
  for (let length = messages.length - 1; length > 0 && lengths.length < MAX_TURNS_BACK; length--) {
    const [last, next] = [messages[length - 1], messages[length]?.role];
    const isAnswer = last?.role === "assistant" && last.calls.length === 0;
    if (isAnswer || (last?.role === "tool" && (next === "user" || next === "system"))) lengths.push(length);
  }
  return lengths;
}

function whyNoCheckpoint({ messages, firstNewIndex }: Request, isStored: boolean): RebuildReason {
  const next = messages[firstNewIndex];
  if (next?.role === "tool") return isOwnCallId(next.callId) ? "run_gone" : "unknown_history";
  return isStored ? "unknown_history" : "storage_off";
}
