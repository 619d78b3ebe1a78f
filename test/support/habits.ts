// What some clients do to a history before they send it back. Histories are those of dialects.ts.
import { randomUUID } from "node:crypto";

/** What becomes of a call's id. */
export const ID_HABITS = {
  keeps: (id) => id,
  strips: () => undefined,
  shortens: (id) => id.slice(0, 9),
  numbers: (_id, index) => `call_${index}`,
  "makes up anew": () => randomUUID(),
};

/** A client that has lost the ids can only send the results in the order of their calls. */
export function withIds(history, habit) {
  if (habit === "keeps") return history;
  return history.flatMap((message) => {
    if (message.role === "tool") return [];
    const calls = (message.calls ?? []).map((call, index) => ({ call, id: ID_HABITS[habit](call.id, index) }));
    if (calls.length === 0) return message;
    const results = calls.flatMap(({ call, id }) =>
      history.filter((result) => result.role === "tool" && result.id === call.id).map((result) => ({ ...result, id })),
    );
    return [{ ...message, calls: calls.map(({ call, id }) => ({ ...call, id })) }, ...results];
  });
}

export function withThinking(history) {
  return history.map((message) =>
    message.role === "assistant" ? { ...message, text: `<think>\nLet me see.\n</think>\n\n${message.text}` } : message,
  );
}
