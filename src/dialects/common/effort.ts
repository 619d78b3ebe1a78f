import type { ThinkingRequest } from "../../core/backend.ts";

/** OpenAI's APIs have no switch for thinking but the effort, where `none` turns it off. */
export function decodeEffort(effort: string | null | undefined): ThinkingRequest {
  return effort ? { thinking: effort === "none" ? "off" : "on", effort } : {};
}
