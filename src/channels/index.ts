// `caretgate/channels`.
export type { Channel, ChannelMessage, Inbox, ReplyContext } from "../agents/definitions/define-channel.ts";
export { defineChannel } from "../agents/definitions/define-channel.ts";
export { type GithubOptions, githubChannel } from "./github/channel.ts";
export { type SlackOptions, slackChannel } from "./slack/channel.ts";
export { type WebhookOptions, webhookChannel } from "./webhook.ts";
