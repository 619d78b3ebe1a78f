// Makes a channel of what a file in `channels/` exports.
import { z } from "zod";
import { aFunction, checked, fields } from "../../files/mistakes.ts";
import type { AgentChannel } from "./agent.ts";
import type { Channel } from "./define-channel.ts";

const handler = aFunction().optional();

const HANDLERS = {
  "turn.started": handler,
  text: handler,
  "tool.started": handler,
  "tool.finished": handler,
  "approval.requested": handler,
  "approval.resolved": handler,
  "question.asked": handler,
  "question.answered": handler,
  "turn.settled": handler,
} satisfies Record<keyof NonNullable<Channel["on"]>, unknown>;

const CHANNEL = fields({
  receive: handler,
  listen: handler,
  on: fields(HANDLERS).optional(),
  disabled: z.string().min(1).optional(),
}).refine((given) => Object.values(given).some(Boolean), "needs receive, listen or on.");

export function channelOf(name: string, exported: unknown, file: string): AgentChannel {
  return { ...(checked(CHANNEL, exported, () => file) as Channel), name, file };
}
