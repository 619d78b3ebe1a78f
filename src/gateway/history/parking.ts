// What a parked run remembers of the history that it waits on, and whether a request is the next step of that.
import { isDeepStrictEqual } from "node:util";
import type { Reply } from "../../core/dialect.ts";
import { digestOf } from "../../core/digest.ts";
import { isOwnCallId } from "../../core/ids.ts";
import { NO_RESULT, withoutReasoning } from "../../core/normalise.ts";
import type { ClientMessage, ToolCall } from "../../core/transcript.ts";
import type { RebuildReason } from "../../runs/continuation.ts";
import type { Request, Setup } from "../request.ts";
import type { Outline } from "./digest.ts";

export interface Parking {
  /** The history that the reply was made from. */
  readonly before: Outline;
  /** A digest of the reply's text. */
  readonly text: string;
  readonly calls: readonly ToolCall[];
}

/** The start of an id of ours tells it from the others if it is this long. */
const UNIQUE_ID_LENGTH = 16;

export function parkingOf({ messages, digest }: Request, { text, calls }: Reply): Parking {
  return { before: digest.outlineAt(messages.length), text: digestOf(withoutReasoning(text).trim()), calls };
}

/**
 * If the request is the parked history and then its reply, gives what the client has added, with our own ids on the
 * results. A loop written by hand may leave out the reply's text, or put each call in a message of its own.
 */
export function additionsTo({ before, text, calls }: Parking, request: Request): readonly ClientMessage[] | undefined {
  const length = request.digest.lengthOf(before);
  if (length < 0) return undefined;
  const echo = request.messages.slice(length, request.firstNewIndex);
  const replies = echo.filter((message) => message.role === "assistant");
  const said = replies
    .map((reply) => reply.text)
    .join("")
    .trim();
  const isReply = echo.every(({ role }) => role === "assistant" || role === "tool");
  if (!isReply || (said !== "" && digestOf(said) !== text)) return undefined;
  const ids = idsOf(
    replies.flatMap((reply) => reply.calls),
    calls,
  );
  // A normalised history has one result for each call, in the calls' order.
  let next = 0;
  return (
    ids &&
    request.messages
      .slice(length)
      .filter(({ role }) => role !== "assistant")
      .map((message) => (message.role === "tool" ? { ...message, callId: ids[next++] as string } : message))
  );
}

/** Says why a request that has made these additions cannot go on with a run, if it cannot. */
export function mismatch(setup: Setup, added: readonly ClientMessage[], request: Request): RebuildReason | undefined {
  if (!added.some((message) => message.role === "tool" && message.content !== NO_RESULT)) return "results_missing";
  if (setup.system !== request.setup.system) return "system_changed";
  if (setup.model !== request.setup.model) return "model_changed";
  return setup.tools === request.setup.tools && setup.webSearch === request.setup.webSearch
    ? undefined
    : "tools_changed";
}

/** Our id for each echoed call, if they are the calls that were made. One that has lost its id goes by what it asks. */
function idsOf(echoed: readonly ToolCall[], made: readonly ToolCall[]): string[] | undefined {
  if (echoed.length !== made.length) return undefined;
  const left = [...made];
  const ids: string[] = [];
  for (const { id, name, input } of echoed) {
    let at = left.findIndex((call) => id.length >= UNIQUE_ID_LENGTH && call.id.startsWith(id));
    if (at < 0 && !isOwnCallId(id))
      at = left.findIndex((call) => call.name === name && isDeepStrictEqual(call.input, input));
    if (at < 0) return undefined;
    ids.push(...left.splice(at, 1).map((call) => call.id));
  }
  return ids;
}
