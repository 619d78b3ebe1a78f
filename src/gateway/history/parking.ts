// What a parked run remembers of the history that it waits on, and whether a request is the next step of that.

import type { Reply } from "../../core/dialect.ts";
import { digestOf } from "../../core/digest.ts";
import { NO_RESULT } from "../../core/normalise.ts";
import type { RebuildReason } from "../../runs/continuation.ts";
import type { Request, Setup } from "../request.ts";
import { HistoryDigest } from "./digest.ts";

export interface Parking {
  /** The history that the reply was made from. */
  readonly length: number;
  readonly before: string;
  /** The same with the reply, as most clients send it back. */
  readonly after: string;
  readonly text: string;
  readonly callIds: readonly string[];
}

const NO_REPLY = { text: "", calls: [] };

export function parkingOf({ messages, digest }: Request, reply: Reply): Parking {
  return {
    length: messages.length,
    before: digest.after(NO_REPLY),
    after: digest.after(reply),
    text: digestOf(reply.text.trim()),
    callIds: reply.calls.map(({ id }) => id),
  };
}

/** Says why a request that names a parked call cannot go on with its run, if it cannot. */
export function mismatch(parking: Parking, setup: Setup, request: Request): RebuildReason | undefined {
  const isExact = request.digest.marks.some(
    ({ length, digest }) => length === request.firstNewIndex && digest === parking.after,
  );
  if (!isExact && !isRegrouped(parking, request)) return "history_changed";
  const since = request.messages.slice(parking.length);
  if (!since.some((message) => message.role === "tool" && message.content !== NO_RESULT)) return "results_missing";
  if (setup.system !== request.setup.system) return "system_changed";
  if (setup.model !== request.setup.model) return "model_changed";
  return setup.tools === request.setup.tools ? undefined : "tools_changed";
}

/** A loop written by hand may leave out the reply's text, or put each call in a message of its own before its result. */
function isRegrouped({ length, before, text, callIds }: Parking, { messages, firstNewIndex, setup }: Request): boolean {
  const since = messages.slice(length, firstNewIndex);
  const replies = since.filter((message) => message.role === "assistant");
  const ids = new Set(replies.flatMap(({ calls }) => calls.map(({ id }) => id)));
  const said = replies
    .map((reply) => reply.text)
    .join("")
    .trim();
  return (
    since.every(({ role }) => role === "assistant" || role === "tool") &&
    ids.size === callIds.length &&
    callIds.every((id) => ids.has(id)) &&
    (said === "" || digestOf(said) === text) &&
    new HistoryDigest(setup.owner, messages.slice(0, length)).after(NO_REPLY) === before
  );
}
