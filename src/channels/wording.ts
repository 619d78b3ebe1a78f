// What a thread is told, in Markdown.
import type { SessionEvent } from "../core/session.ts";

type EventOf<Type> = Extract<SessionEvent, { type: Type }>;

export interface Piece {
  /** Where it starts in the whole text. */
  readonly from: number;
  readonly text: string;
}

const FENCE = /^ {0,3}```/gm;

/** For a turn without an answer. An error's message stays in the session, since a thread can be public. */
export function endingOf({ outcome, error }: EventOf<"turn.settled">, sessionId: string): string {
  if (outcome === "failed") return `_I could not finish (${error?.code}). Session \`${sessionId}\` has the details._`;
  return outcome === "cancelled" ? "_I was stopped before I had finished._" : "_Done._";
}

export function questionOf({ question, options = [] }: EventOf<"question.asked">, howToAnswer: string): string {
  return [question, options.map((option) => `- ${option}`).join("\n"), `_${howToAnswer}_`].filter(Boolean).join("\n\n");
}

/**
 * Cuts a text, from `start`, into messages of about `limit` characters, at line ends where it can. A code block that is
 * cut is closed and opened again. More text at the end changes only the last piece.
 */
export function piecesOf(text: string, limit: number, start = 0): Piece[] {
  const pieces: Piece[] = [];
  const togglesCode = (part: string): boolean => (part.match(FENCE)?.length ?? 0) % 2 === 1;
  let inCode = togglesCode(text.slice(0, start));
  for (let from = start; from < text.length; ) {
    let part = text.slice(from, from + limit);
    if (from + limit < text.length) {
      const lineEnd = part.lastIndexOf("\n") + 1;
      part = lineEnd > limit / 2 ? part.slice(0, lineEnd) : part.replace(/[\ud800-\udbff]$/, "");
    }
    const opening = inCode ? "```\n" : "";
    inCode = inCode !== togglesCode(part);
    const shown = part.replace(/^\n+/, "").trimEnd();
    if (shown) pieces.push({ from, text: `${opening}${shown}${inCode ? "\n```" : ""}` });
    from += part.length;
  }
  return pieces;
}
