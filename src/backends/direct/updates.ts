import type { RunEvent } from "../../core/backend.ts";
import type { Usage } from "../../core/usage.ts";
import type { InteractionUpdate } from "../../wire/gen/agent/v1/interaction_pb.ts";
import { toBill } from "../cursor/bill.ts";
import { toSearch } from "./search.ts";

const PROGRESS: RunEvent = { type: "progress" };
/** The field numbers of a summary, its start and its end. */
const SUMMARIES = [9, 10, 11];

export function toEvent({ update, $unknown }: InteractionUpdate): RunEvent | undefined {
  switch (update.case) {
    case "textDelta":
      return update.value.text === "" ? undefined : { type: "text", text: update.value.text };
    case "thinkingDelta":
      return update.value.text === "" ? PROGRESS : { type: "reasoning", text: update.value.text };
    case "toolRequestsListed":
      return { type: "batch", count: update.value.callCount };
    case "modelCallCompleted":
      return { type: "usage", usage: toUsage(update.value) };
    case "turnEnded":
      if (update.value.input === undefined && !update.value.cost) return undefined;
      return { type: "total", usage: toUsage(update.value), bill: toBill(update.value.cost) };
    case "toolCallCompleted": {
      const tool = update.value.toolCall?.tool;
      return (tool?.case === "webSearch" && toSearch(tool.value)) || PROGRESS;
    }
    case "partialToolCall":
    case "tokenDelta":
      return PROGRESS;
    case "toolCallStarted":
    case "thinkingCompleted":
    case "contextInjectionState":
    case "heartbeat":
      return undefined;
    case undefined:
      return $unknown?.some(({ no }) => SUMMARIES.includes(no)) ? PROGRESS : undefined;
  }
}

function toUsage(counts: Partial<Record<keyof Usage, bigint>>): Usage {
  const count = (key: keyof Usage): number => Math.max(0, Number(counts[key] ?? 0));
  return {
    input: count("input"),
    output: count("output"),
    cacheRead: count("cacheRead"),
    cacheWrite: count("cacheWrite"),
    reasoning: count("reasoning"),
  };
}
