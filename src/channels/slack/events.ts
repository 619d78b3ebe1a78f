// Acts on what Slack sends, by HTTP or over a socket.
import { createHmac, timingSafeEqual } from "node:crypto";
import { z } from "zod";
import type { Inbox } from "../../agents/definitions/define-channel.ts";
import { hasCode } from "../../core/failure.ts";
import type { SlackApi } from "./api.ts";
import { threadKey } from "./thread.ts";

export interface Access {
  readonly users: readonly string[] | "workspace";
  readonly approvers: readonly string[];
}

const MAX_AGE_SECONDS = 300;
/** The sender is told of these. After any other failure, Slack delivers the event again. */
const REFUSALS = ["rate_limited", "invalid_request"];

const MESSAGE = z.object({
  type: z.literal("event_callback"),
  team_id: z.string(),
  authorizations: z.array(z.object({ user_id: z.string(), is_bot: z.boolean().optional() })).default([]),
  event: z
    .object({
      type: z.enum(["app_mention", "message"]),
      // Other subtypes are edits, joins and the like.
      subtype: z.enum(["file_share", "thread_broadcast"]).optional(),
      bot_id: z.null().optional(),
      user: z.string(),
      user_team: z.string().optional(),
      team: z.string().optional(),
      text: z.string().default(""),
      files: z.array(z.unknown()).default([]),
      channel: z.string(),
      channel_type: z.string().optional(),
      ts: z.string(),
      thread_ts: z.string().optional(),
    })
    .refine(({ type, channel_type }) => type === "app_mention" || channel_type === "im"),
});

const CLICK = z.object({
  type: z.literal("block_actions"),
  user: z.object({ id: z.string() }),
  channel: z.object({ id: z.string() }),
  message: z.object({ thread_ts: z.string().optional() }).optional(),
  actions: z.tuple([z.object({ action_id: z.enum(["allow", "deny"]), value: z.string() })]),
});

export function isSigned(headers: Headers, body: Uint8Array, signingSecret: string): boolean {
  const timestamp = headers.get("x-slack-request-timestamp");
  const digest = createHmac("sha256", signingSecret).update(`v0:${timestamp}:`).update(body).digest("hex");
  const [given, expected] = [Buffer.from(headers.get("x-slack-signature") ?? ""), Buffer.from(`v0=${digest}`)];
  const isFresh = Math.abs(Date.now() / 1000 - Number(timestamp)) <= MAX_AGE_SECONDS;
  return isFresh && given.length === expected.length && timingSafeEqual(given, expected);
}

/** Anything but a person's mention, direct message or click is passed over. */
export async function handlePayload(payload: unknown, inbox: Inbox, api: SlackApi, access: Access): Promise<void> {
  // Slack waits three seconds for its answer, so nothing waits for this.
  const tell = (user: string, channel: string, thread_ts: string | undefined, text: string): void =>
    void api("chat.postEphemeral", { user, channel, thread_ts, text }).catch(() => {});

  const click = CLICK.safeParse(payload).data;
  if (click) {
    const { user, channel, message, actions } = click;
    const refuse = (text: string): void => tell(user.id, channel.id, message?.thread_ts, text);
    if (!access.approvers.includes(user.id)) return refuse("Only this agent's approvers can decide that.");
    const wasOpen = await inbox.decide(actions[0].value, actions[0].action_id, { id: user.id, type: "user" });
    return wasOpen ? undefined : refuse("That approval is closed.");
  }

  const message = MESSAGE.safeParse(payload).data;
  if (!message) return;
  const { user, user_team, team, channel, ts, thread_ts, text, files } = message.event;
  const self = message.authorizations.find(({ is_bot }) => is_bot)?.user_id;
  if (user === self) return;
  // In a shared channel, a message can come from another organisation.
  const mayAsk =
    access.users === "workspace"
      ? (user_team ?? team ?? message.team_id) === message.team_id
      : access.users.includes(user);
  if (!mayAsk) return tell(user, channel, thread_ts, "You are not among the people who may use this agent.");
  const sending = inbox.send({
    // A mention in a direct message comes as two events.
    id: `${channel} ${ts}`,
    key: threadKey(channel, thread_ts ?? ts),
    sender: { id: user, type: "user" },
    text: unescaped(text.replaceAll(`<@${self}>`, "").trim() || text),
    context: files.length > 0 ? "The message came with files, which you cannot see." : undefined,
    metadata: { team: message.team_id, channel, ts },
  });
  await sending.catch((caught: unknown) => {
    const code = REFUSALS.find((refusal) => hasCode(caught, refusal));
    if (!code) throw caught;
    tell(user, channel, thread_ts, `I could not take that message (${code}).`);
  });
}

function unescaped(text: string): string {
  return text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
}
