/** Rebuilds a history as the root messages of a conversation state, and the one message that starts the run. */
import { overflowError } from "../../core/error.ts";
import { type ImagePart, imageData, type Message, type Part, textOf, textPart } from "../../core/transcript.ts";
import { BYTES_PER_TOKEN, estimateMessages } from "../../core/usage.ts";
import { historyAsPrompt, historyAsRecord, type Prompt } from "../cursor/history.ts";
import { oversized } from "../cursor/limits.ts";
import type { ToolNamer } from "../cursor/tools.ts";

// Cursor documents neither figure. Other clients report that they stay within them.
const MAX_ROOTS = 192;
const MERGED_TOKENS = (512 * 1024) / BYTES_PER_TOKEN;
/** Of a history that has too many messages, this many of the newest stay as they are. */
const UNMERGED = 96;

/** A placeholder system message, as other clients send. Cursor reportedly ignores it, so the real prompt is a rule. */
const LEAD = { role: "system", content: "Follow the rules that come with this conversation." };
const GO_ON: Prompt = { text: "Go on from where the conversation stops. Repeat no call that was made.", images: [] };

interface Seed {
  /** The history's root blobs, each one message in JSON. */
  readonly roots: readonly Uint8Array[];
  readonly prompt: Prompt;
}

/** Throws an overflow if the history cannot be made to fit. */
export function seed(messages: readonly Message[], nameOf: ToolNamer): Seed {
  const start = promptStart(messages);
  const prompt = start < messages.length ? historyAsPrompt(messages.slice(start), nameOf) : GO_ON;
  if (start === 0) return { roots: [], prompt };
  const roots = [LEAD, ...pack(withUniqueIds(messages.slice(0, start)), nameOf)];
  return { roots: roots.map((root) => Buffer.from(JSON.stringify(root))), prompt };
}

/** Some clients strip or reuse the ids of calls, and upstream pairs each result with its call by the id. */
function withUniqueIds(messages: readonly Message[]): Message[] {
  const seen = new Set([""]);
  let unanswered: string[] = [];
  return messages.map((message) => {
    if (message.role === "tool") return { ...message, callId: unanswered.shift() ?? message.callId };
    if (message.role !== "assistant") return message;
    const calls = message.calls.map((call) => {
      const id = seen.has(call.id) ? `call_seeded_${seen.size}` : call.id;
      seen.add(id);
      return { ...call, id };
    });
    unanswered = calls.map(({ id }) => id);
    return { ...message, calls };
  });
}

/**
 * A run always starts with a message, since resuming from tool results is reported to be unreliable. So unless the
 * user spoke last, the assistant's last step is told in that message.
 */
function promptStart(messages: readonly Message[]): number {
  const afterStep = messages.findLastIndex(({ role }) => role === "assistant" || role === "tool") + 1;
  const userSpoke = messages.findLastIndex(({ role }) => role === "user") >= afterStep;
  const lastStep = messages.findLastIndex(({ role }) => role === "assistant");
  const start = userSpoke ? afterStep : Math.max(0, lastStep);
  if (start === messages.length - 1 || estimateMessages(messages.slice(start)) <= MERGED_TOKENS) return start;
  return messages.length - (messages.at(-1)?.role === "user" ? 1 : 0);
}

function pack(messages: readonly Message[], nameOf: ToolNamer): object[] {
  const steps: Message[][] = [];
  for (const message of messages) {
    if (message.role === "tool") steps.at(-1)?.push(message);
    else steps.push([message]);
  }
  for (const unmerged of [MAX_ROOTS, UNMERGED, 0]) {
    let cut = steps.length;
    for (let kept = 0; cut > 0; cut--) {
      kept += steps[cut - 1]?.length ?? 0;
      if (kept > unmerged) break;
    }
    if (cut > 0 && unmerged === MAX_ROOTS) continue;
    const roots = [
      ...merge(steps.slice(0, cut)).map((group) => recordRoot(group, nameOf)),
      ...steps.slice(cut).flatMap((step) => stepRoots(step, nameOf)),
    ];
    if (roots.length < MAX_ROOTS) return roots;
  }
  throw overflowError(estimateMessages(messages), (MAX_ROOTS * MERGED_TOKENS) / 2);
}

/** Groups steps by size. A call is parted from its results only if they are too large to share a message. */
function merge(steps: readonly Message[][]): Message[][] {
  const pieces = steps.flatMap((step) => (estimateMessages(step) > MERGED_TOKENS ? step.map((one) => [one]) : [step]));
  const groups: Message[][] = [];
  let room = 0;
  for (const piece of pieces) {
    // The tags around a message take room too.
    const size = estimateMessages(piece) + 16 * piece.length;
    if (size > room) {
      groups.push([]);
      room = MERGED_TOKENS;
    }
    groups.at(-1)?.push(...piece);
    room -= size;
  }
  return groups;
}

function stepRoots([first, ...results]: readonly Message[], nameOf: ToolNamer): object[] {
  if (first?.role === "user") return [userRoot(first.content)];
  if (first?.role !== "assistant") return first ? [recordRoot([first], nameOf)] : [];
  const names = new Map(first.calls.map(({ id, name }) => [id, nameOf(name)]));
  const calls = first.calls.map(({ id, input }) => {
    fitting(JSON.stringify(input));
    return { type: "tool-call", toolCallId: id, toolName: names.get(id), args: input };
  });
  const content = [...(first.text === "" ? [] : [textPart(fitting(first.text))]), ...calls];
  const roots: object[] = content.length === 0 ? [] : [{ role: "assistant", content }];
  // No shape is known for an image inside a result, so those follow as the user's.
  const pictures: Part[] = [];
  for (const message of results) {
    if (message.role !== "tool") continue;
    const { callId: id, content, isError } = message;
    const result = fitting(textOf(content));
    roots.push({
      role: "tool",
      id,
      content: [{ type: "tool-result", toolCallId: id, toolName: names.get(id), result, isError }],
    });
    const images = content.filter((part) => part.type === "image");
    if (images.length > 0) pictures.push(textPart(`The result of call ${id} also holds:`), ...images);
  }
  return pictures.length === 0 ? roots : [...roots, userRoot(pictures)];
}

/** Also carries a system message in mid-history, which is reported to be ignored under its own role. */
function recordRoot(messages: readonly Message[], nameOf: ToolNamer): object {
  const { text, images } = historyAsRecord(messages, nameOf);
  return userRoot([textPart(text), ...images]);
}

function userRoot(parts: readonly Part[]): object {
  fitting(textOf(parts));
  return { role: "user", content: parts.map((part) => (part.type === "text" ? textPart(part.text) : picture(part))) };
}

function picture(part: ImagePart): object {
  return { type: "image", image: part.url, mediaType: imageData(part).mediaType };
}

/** Throws an overflow for a text that no message can hold. */
export function fitting(text: string): string {
  const error = oversized(text);
  if (error) throw error;
  return text;
}
