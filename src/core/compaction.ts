// Makes a history smaller: first by shortening old tool output, and then by putting a summary in place of old messages.
import { normalise } from "./normalise.ts";
import type { Compaction } from "./session.ts";
import { type Json, type Message, textOf, textPart } from "./transcript.ts";
import { estimateMessages, estimateParts, estimateText } from "./usage.ts";

/** Gives the model's reply to these messages, or nothing if there cannot be one. */
export type Summariser = (messages: readonly Message[]) => Promise<string | undefined>;

/** What is left of an old result or argument, in tokens. */
const STUB_TOKENS = 60;
/** Each part of a history that is summarised costs a run. Anything before the latest of them is left out. */
const MAX_SUMMARY_RUNS = 8;
export const ASK_FOR_SUMMARY: Message = user(
  "This conversation has to be shortened. Write a summary that lets you carry on without it: what was asked for, " +
    "what was decided and done, the files, names and figures that still matter, and what remains to do.",
);
const NO_SUMMARY = "[The earlier part of this conversation is no longer available.]";

/** Brings a history down to about `budget` tokens. Gives nothing if it cannot be made smaller. */
export async function compact(
  messages: readonly Message[],
  budget: number,
  summarise: Summariser,
): Promise<Compaction | undefined> {
  const cut = startOfRecent(messages, budget / 2);
  const recent = shortenCalls(messages.slice(cut), budget / 2);
  const room = Math.max(budget / 4, budget - estimateMessages(recent));
  let older = shortenCalls(messages.slice(0, cut), room);
  const method = estimateMessages(older) > room ? "summary" : "outputs";
  if (method === "summary") {
    // The task in hand stays in the user's own words.
    const task = recent.some(({ role }) => role === "user") ? undefined : older.findLast(({ role }) => role === "user");
    const summary = await summaryOf(older, budget, summarise);
    older = task ? [...summary, clipMessage(task, budget / 4)] : summary;
  }
  const kept = [...older, ...recent];
  const [tokensBefore, tokensAfter] = [estimateMessages(messages), estimateMessages(kept)];
  return tokensAfter < tokensBefore ? { method, tokensBefore, tokensAfter, messages: kept } : undefined;
}

/** Where the latest messages that fit the budget begin. The last message or step is always among them. */
function startOfRecent(messages: readonly Message[], budget: number): number {
  let start = messages.findLastIndex(({ role }) => role === "user" || role === "assistant");
  for (let at = messages.length - 1, tokens = 0; at >= 0; at--) {
    tokens += estimateMessages(messages.slice(at, at + 1));
    if (tokens > budget) break;
    if (at < start && messages[at]?.role !== "tool") start = at;
  }
  return Math.max(0, start);
}

/** Shortens results and arguments, oldest first, and no further than it takes to fit the budget. */
function shortenCalls(messages: readonly Message[], budget: number): Message[] {
  let excess = estimateMessages(messages) - budget;
  const shorten = (text: string): string => {
    const tokens = estimateText(text);
    if (excess <= 0 || tokens <= 2 * STUB_TOKENS) return text;
    const short = clip(text, Math.max(STUB_TOKENS, tokens - excess - STUB_TOKENS));
    excess -= tokens - estimateText(short);
    return short;
  };
  const shortenValue = (value: Json): Json => {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    const short = shorten(text);
    return short === text ? value : short;
  };
  return messages.map((message) => {
    if (message.role === "tool") return { ...message, content: [textPart(shorten(textOf(message.content)))] };
    if (message.role !== "assistant") return message;
    const calls = message.calls.map((call) => ({
      ...call,
      input: Object.fromEntries(Object.entries(call.input).map(([key, value]) => [key, shortenValue(value)])),
    }));
    return { ...message, calls };
  });
}

/** The summary, as an exchange. A history that is too long for one run is summarised a part at a time. */
async function summaryOf(messages: readonly Message[], budget: number, summarise: Summariser): Promise<Message[]> {
  const parts = partsOf(messages, 1.5 * budget);
  let summary: Message[] = parts.length > MAX_SUMMARY_RUNS ? [user(NO_SUMMARY)] : [];
  for (const part of parts.slice(-MAX_SUMMARY_RUNS)) {
    const text = await summarise(normalise({ system: "", messages: [...summary, ...part, ASK_FOR_SUMMARY] }).messages);
    const written = text?.trim() ? clip(text, budget / 4) : `${summaryText(summary)}\n\n${NO_SUMMARY}`.trim();
    summary = [user("Summarise our conversation so far."), { role: "assistant", text: written, calls: [] }];
  }
  return summary;
}

function summaryText(summary: readonly Message[]): string {
  return summary.find((message) => message.role === "assistant")?.text.replace(NO_SUMMARY, "") ?? "";
}

function partsOf(messages: readonly Message[], budget: number): Message[][] {
  const parts: Message[][] = [];
  let room = 0;
  for (const message of messages.map((whole) => clipMessage(whole, budget))) {
    const tokens = estimateMessages([message]);
    if (tokens > room) {
      parts.push([]);
      room = budget;
    }
    parts.at(-1)?.push(message);
    room -= tokens;
  }
  return parts;
}

export function clipMessage(message: Message, tokens: number): Message {
  if (message.role === "assistant") return { ...message, text: clip(message.text, tokens) };
  // Images may take half of the room.
  const images = message.content.filter(({ type }) => type === "image");
  while (estimateParts(images) > tokens / 2) images.pop();
  const text = clip(textOf(message.content), tokens - estimateParts(images));
  return { ...message, content: [textPart(text), ...images] };
}

/** Keeps the start and the end. */
function clip(text: string, tokens: number): string {
  const share = tokens / estimateText(text);
  if (!(share < 1)) return text;
  const kept = Math.floor((text.length * share) / 2);
  const note = `\n[${text.length - 2 * kept} characters were left out here to save room.]\n`;
  return (text.slice(0, kept) + note + text.slice(text.length - kept)).toWellFormed();
}

function user(text: string): Message {
  return { role: "user", content: [textPart(text)] };
}
