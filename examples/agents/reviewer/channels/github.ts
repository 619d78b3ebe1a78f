import { githubChannel } from "caretgate/channels";

export default githubChannel({
  webhookSecret: process.env.REVIEWER_WEBHOOK_SECRET,
  token: process.env.REVIEWER_GITHUB_TOKEN,
  mention: "@reviewer",
  pullRequests: true,
});
