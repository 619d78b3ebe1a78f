import { oncePerList } from "./tool-lists.ts";
import type { Message, Part, Tool, ToolCall, Transcript } from "./transcript.ts";

/** Token counts. `input` includes cache reads and writes, and `output` includes reasoning. */
export interface Usage {
  readonly input: number;
  readonly output: number;
  readonly cacheRead: number;
  readonly cacheWrite: number;
  readonly reasoning: number;
}

export const NO_USAGE: Usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, reasoning: 0 };

export function combineUsage(a: Usage, b: Usage, combine: (a: number, b: number) => number): Usage {
  return {
    input: combine(a.input, b.input),
    output: combine(a.output, b.output),
    cacheRead: combine(a.cacheRead, b.cacheRead),
    cacheWrite: combine(a.cacheWrite, b.cacheWrite),
    reasoning: combine(a.reasoning, b.reasoning),
  };
}

export function addUsage(a: Usage, b: Usage): Usage {
  return combineUsage(a, b, (x, y) => x + y);
}

// The models' tokenizers are not public, so estimates go by size. Bytes track tokens across scripts
// better than characters do.
export const BYTES_PER_TOKEN = 4;
const TOKENS_PER_IMAGE = 1200;
const TOKENS_PER_MESSAGE = 4;

export function estimateText(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
}

export function estimateParts(parts: readonly Part[]): number {
  return sum(parts, (part) => (part.type === "text" ? estimateText(part.text) : TOKENS_PER_IMAGE));
}

export function estimateCall(call: Omit<ToolCall, "id">): number {
  return estimateText(call.name) + estimateText(JSON.stringify(call.input));
}

export function estimateMessages(messages: readonly Message[]): number {
  return sum(
    messages,
    (message) =>
      TOKENS_PER_MESSAGE +
      (message.role === "assistant"
        ? estimateText(message.text) + sum(message.calls, estimateCall)
        : estimateParts(message.content)),
  );
}

const estimateTools = oncePerList((tools) => sum(tools, (tool) => estimateText(JSON.stringify(tool))));

export function estimatePrompt({ system, messages }: Transcript, tools: readonly Tool[]): number {
  return estimateText(system) + estimateMessages(messages) + estimateTools(tools);
}

function sum<T>(items: readonly T[], value: (item: T) => number): number {
  return items.reduce((total, item) => total + value(item), 0);
}
