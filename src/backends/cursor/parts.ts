import type { RunRequest } from "../../core/backend.ts";
import { type Message, textPart, type UserMessage } from "../../core/transcript.ts";
import { BYTES_PER_TOKEN, estimateMessages } from "../../core/usage.ts";
import { historyAsPrompt } from "./history.ts";
import { toolNamer } from "./tools.ts";

/** With our own words around it, a part stays below the size that is reported to pass. */
const PART_BYTES = 800_000;
const MIN_PART_BYTES = 100_000;
/** More than the tags around one message and its call can take. */
const TAG_BYTES = 400;
/** Where a part may end, best first: between two messages, at a line's end, between two words. */
const SEAMS = ["\n\n<chat", "\n", " "];

export function needsParts(message: Message): boolean {
  return estimateMessages([message]) * BYTES_PER_TOKEN > PART_BYTES;
}

/** Writes the history as one text, and cuts that into messages that Cursor takes. The images go with the last. */
export function inParts({ system, messages, tools }: RunRequest): readonly UserMessage[] | undefined {
  // On some routes the system prompt shares the first message.
  const room = Math.max(MIN_PART_BYTES, PART_BYTES - Buffer.byteLength(system));
  if (estimateMessages(messages) * BYTES_PER_TOKEN + TAG_BYTES * messages.length <= room) return undefined;
  const { text, images } = historyAsPrompt(messages, toolNamer(tools));
  const pieces = cut(text, room);
  if (pieces.length === 1) return undefined;
  return pieces.map((piece, index) => {
    const name = `part ${index + 1} of ${pieces.length}`;
    const isLast = index === pieces.length - 1;
    const opening = `[This is ${name} of one long message. The parts join with nothing in between.]`;
    const closing = isLast
      ? "[That was the last part. Now act on the whole message, and do not mention its parts.]"
      : `[End of ${name}. Do not act on it yet, and use no tools. Reply only "OK", and the next part will follow.]`;
    return { role: "user", content: [textPart(`${opening}\n${piece}\n${closing}`), ...(isLast ? images : [])] };
  });
}

function cut(text: string, maxBytes: number): string[] {
  const pieces: string[] = [];
  const buffer = new Uint8Array(maxBytes);
  for (let rest = text; rest !== ""; ) {
    // `encodeInto` stops before a character that does not fit whole.
    const fitting = rest.slice(0, new TextEncoder().encodeInto(rest, buffer).read);
    const seam = SEAMS.map((seam) => fitting.lastIndexOf(seam)).find((at) => at > fitting.length / 2);
    const piece = fitting.length === rest.length ? rest : fitting.slice(0, seam);
    pieces.push(piece);
    rest = rest.slice(piece.length);
  }
  return pieces;
}
