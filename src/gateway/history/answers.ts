import { type Message, type Part, type ToolCall, type ToolResult, textPart } from "../../core/transcript.ts";

const OVERTAKEN = {
  content: [textPart("This call was not run: a new message from the user came first.")],
  isError: true,
};

/**
 * The answer to each call, by its id. A run that waits inside a call can be given nothing else, so any
 * messages beside the results ride at the end of the last one, and the model reads them before its next step.
 */
export function answersTo(
  unshown: ToolCall[],
  added: readonly Message[],
  notes: readonly Message[],
): Map<string, ToolResult> {
  const answers = new Map<string, ToolResult>();
  // Calls that are handed over one at a time must not go on past a word from the user, which may be to stop.
  if (added.some((message) => message.role === "user" && message.content.every(({ type }) => type === "text"))) {
    for (const { id } of unshown.splice(0)) answers.set(id, OVERTAKEN);
  }
  const results = added.filter((message) => message.role === "tool");
  // A note for the next step would go stale while calls of this one are still being handed over.
  const beside = [...added, ...(unshown.length > 0 ? [] : notes)].flatMap(asRider);
  results.forEach(({ callId, content, isError }, index) => {
    answers.set(callId, { isError, content: index === results.length - 1 ? [...content, ...beside] : content });
  });
  return answers;
}

function asRider(message: Message): readonly Part[] {
  if (message.role !== "user" && message.role !== "system") return [];
  return [
    textPart(`\n\n[Not part of the tool's result: a new ${message.role} message follows.]\n`),
    ...message.content,
  ];
}
