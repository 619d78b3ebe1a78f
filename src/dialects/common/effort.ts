import type { ThinkingRequest } from "../../core/backend.ts";

/** OpenAI's APIs have no switch for thinking but the effort, where `none` turns it off. */
export function decodeEffort(effort: string | null | undefined): ThinkingRequest {
  return effort ? { thinking: effort === "none" ? "off" : "on", effort } : {};
}

/** The effort that a budget of thinking tokens stands for. */
export function effortOfBudget(tokens: number): string {
  if (tokens < 4096) return "low";
  return tokens < 16_000 ? "medium" : "high";
}
