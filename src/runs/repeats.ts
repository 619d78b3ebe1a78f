import { isDeepStrictEqual } from "node:util";
import type { AssistantMessage, ClientMessage, ClientPart } from "../core/transcript.ts";

/** A reply of the model's, and the results and messages that it got in return. */
interface Round {
  readonly reply: AssistantMessage;
  readonly response: readonly ClientMessage[];
}

/** A loop may go round this many different steps before it comes back to the first. */
const LONGEST_CYCLE = 4;
/** Codex heads each result with lines that differ every time. */
const PER_CALL_LINES = /^(Chunk ID|Wall time)\b.*/gm;

/** Whether a history ends with the same step, or the same short cycle of steps, `count` times in a row. */
export function endsInRepeats(messages: readonly ClientMessage[], count: number): boolean {
  const rounds = latestRounds(messages, count * LONGEST_CYCLE);
  for (let cycle = 1; cycle <= LONGEST_CYCLE && cycle * count <= rounds.length; cycle++) {
    const repeated = rounds.slice(cycle, cycle * count);
    if (repeated.every((round, index) => isSame(round, rounds[index] as Round))) return true;
  }
  return false;
}

/** Newest first. */
function latestRounds(messages: readonly ClientMessage[], most: number): Round[] {
  const rounds: Round[] = [];
  for (let end = messages.length, at = end - 1; at >= 0 && rounds.length < most; at--) {
    const reply = messages[at];
    if (reply?.role !== "assistant") continue;
    rounds.push({ reply, response: messages.slice(at + 1, end) });
    end = at;
  }
  return rounds;
}

function isSame(a: Round, b: Round): boolean {
  return isDeepStrictEqual(actionOf(a), actionOf(b)) && isDeepStrictEqual(responseOf(a), responseOf(b));
}

/** The words beside a call vary even when the model is stuck, so text counts only where there is no call. */
function actionOf({ reply: { text, calls } }: Round): unknown {
  return calls.length > 0 ? calls.map(({ name, input }) => [name, input]) : text.trim();
}

/** A message that is sent again, as after it was refused, is still the same response. */
function responseOf({ response }: Round): unknown {
  return response
    .filter((message) => message.role === "tool" || message.role === "user")
    .map(({ role, content }) => ({ role, content: content.map(comparable) }))
    .filter((message, at, all) => message.role === "tool" || !isDeepStrictEqual(message, all[at - 1]));
}

/** A part without what differs each time round: lines that are made for each call, or its place in the request. */
function comparable(part: ClientPart): unknown {
  return part.type === "text" ? part.text.replace(PER_CALL_LINES, "") : { ...part, field: "" };
}
