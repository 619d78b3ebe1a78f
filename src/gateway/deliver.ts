import { type Message, type Part, textPart } from "../core/transcript.ts";
import type { Turn } from "../core/turn.ts";

/**
 * Hands a live turn the results of its calls. A run that waits inside a call can be given nothing else, so any
 * messages beside the results ride at the end of the last one, and the model reads them before its next step.
 */
export function deliver(turn: Turn, news: readonly Message[]): void {
  const results = news.filter((message) => message.role === "tool");
  const beside = news.flatMap(asRider);
  results.forEach(({ callId, content, isError }, index) => {
    turn.answer(callId, { isError, content: index === results.length - 1 ? [...content, ...beside] : content });
  });
}

function asRider(message: Message): readonly Part[] {
  if (message.role !== "user" && message.role !== "system") return [];
  return [
    textPart(`\n\n[Not part of the tool's result: a new ${message.role} message follows.]\n`),
    ...message.content,
  ];
}
