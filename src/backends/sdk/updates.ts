import type { InteractionUpdate, ModelCallCompletedUpdate } from "@cursor/sdk";
import type { RunEvent } from "../../core/backend.ts";
import type { Usage } from "../../core/usage.ts";

const PROGRESS: RunEvent = { type: "progress" };

export function toEvent(update: InteractionUpdate): RunEvent | undefined {
  switch (update.type) {
    case "text-delta":
      return update.text === "" ? undefined : { type: "text", text: update.text };
    case "thinking-delta":
      return update.text === "" ? PROGRESS : { type: "reasoning", text: update.text };
    case "tool-requests-listed":
      return { type: "batch", count: update.callCount };
    case "model-call-completed":
      return { type: "usage", usage: toUsage(update.usage) };
    case "turn-ended":
      return update.usage && { type: "total", usage: toUsage(update.usage) };
    case "partial-tool-call":
    case "tool-call-completed":
    case "token-delta":
    case "summary":
    case "summary-started":
    case "summary-completed":
      return PROGRESS;
    default:
      return undefined;
  }
}

export function toUsage(usage: ModelCallCompletedUpdate["usage"]): Usage {
  return {
    input: usage.inputTokens,
    output: usage.outputTokens,
    cacheRead: usage.cacheReadTokens,
    cacheWrite: usage.cacheWriteTokens,
    reasoning: usage.reasoningTokens ?? 0,
  };
}
