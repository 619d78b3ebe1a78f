import { slackChannel } from "caretgate/channels";

export default slackChannel({
  botToken: process.env.SLACK_BOT_TOKEN,
  // Socket Mode, which needs no public address.
  appToken: process.env.SLACK_APP_TOKEN,
  users: "workspace",
  approvers: process.env.SLACK_APPROVERS?.match(/\w+/g) ?? [],
});
