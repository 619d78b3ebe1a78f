import { isOwnCallId } from "./ids.ts";
import {
  type AssistantMessage,
  type ClientPart,
  type Message,
  type TextPart,
  type ToolCall,
  type ToolMessage,
  type Transcript,
  textOf,
  textPart,
} from "./transcript.ts";

/** Stands in for a result that the client left out. Compared by identity. */
export const NO_RESULT: readonly TextPart[] = [textPart("No result was given for this call.")];

const NO_MESSAGE: Message<TextPart> = { role: "user", content: [textPart("Follow your instructions.")] };

/**
 * Brings a client's history into the one form that backends and digests rely on: leading system messages are the
 * system prompt, and each assistant message is followed at once by one result for each call, in call order.
 */
export function normalise<P extends ClientPart>({
  system,
  messages,
}: Transcript<P | TextPart>): Transcript<P | TextPart> {
  const leading: string[] = [];
  for (const message of messages) {
    if (message.role !== "system" || message.content.some((part) => part.type !== "text")) break;
    leading.push(textOf(message.content));
  }
  const history = pairResults(joinReplies(messages.slice(leading.length)));
  return {
    system: [system, ...leading].filter(Boolean).join("\n\n"),
    messages: history.length > 0 ? history : [NO_MESSAGE],
  };
}

/** Some clients send past reasoning back in `<think>` tags, before the text of the reply. */
export function withoutReasoning(text: string): string {
  return text.replace(/^(?:\s*<think>.*?<\/think>)+[\r\n]*/s, "");
}

/** Clients split one reply's text and calls into several messages, and send calls again that the history has already. */
function joinReplies<P>(messages: readonly Message<P>[]): Message<P>[] {
  const joined: Message<P>[] = [];
  const ownIds = new Set<string>();
  const isNew = ({ id }: ToolCall): boolean => !isOwnCallId(id) || ownIds.size < ownIds.add(id).size;
  let reply: { role: "assistant"; text: string; calls: ToolCall[] } | undefined;
  for (const message of messages) {
    if (message.role !== "assistant") {
      joined.push(message);
      reply = undefined;
    } else if (reply && reply.calls.length + message.calls.length > 0) {
      reply.text += withoutReasoning(message.text);
      for (const call of message.calls.filter(isNew)) reply.calls.push(call);
    } else {
      reply = { role: "assistant", text: withoutReasoning(message.text), calls: message.calls.filter(isNew) };
      joined.push(reply);
    }
  }
  return joined;
}

/** Where the results for one call id go. Other gateways reuse ids, even within a message, so there may be several. */
interface Slots<P> {
  readonly owner: AssistantMessage;
  readonly results: { role: "tool"; callId: string; content: readonly (P | TextPart)[]; isError: boolean }[];
  filled: number;
}

function pairResults<P>(messages: readonly Message<P>[]): Message<P | TextPart>[] {
  const paired: Message<P | TextPart>[] = [];
  const slotsById = new Map<string, Slots<P>>();
  for (const message of messages) {
    if (message.role === "tool") {
      const slots = slotsById.get(message.callId);
      if (slots) fill(slots, message);
      else paired.push(strayResult(message));
    } else if (message.role !== "assistant") {
      paired.push(message);
    } else if (message.calls.length > 0 || message.text.trim()) {
      paired.push(message);
      for (const { id } of message.calls) {
        const earlier = slotsById.get(id);
        const slots: Slots<P> = earlier?.owner === message ? earlier : { owner: message, results: [], filled: 0 };
        const result = { role: "tool" as const, callId: id, content: NO_RESULT, isError: true };
        slots.results.push(result);
        slotsById.set(id, slots);
        paired.push(result);
      }
    }
  }
  return paired;
}

/** A further result for a call that has one already adds to it. */
function fill<P>(slots: Slots<P>, { content, isError }: ToolMessage<P>): void {
  const result = slots.results[Math.min(slots.filled++, slots.results.length - 1)];
  if (!result) return;
  if (result.content === NO_RESULT) result.content = [...content];
  else (result.content as P[]).push(...content);
  result.isError = isError;
}

/** Compaction can drop a call and keep its result. */
function strayResult<P>({ callId, content }: ToolMessage<P>): Message<P | TextPart> {
  return { role: "user", content: [textPart(`Result of an earlier tool call (${callId}):`), ...content] };
}
