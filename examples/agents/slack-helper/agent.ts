import { defineAgent } from "caretgate";

export default defineAgent({
  description: "Answers the team's questions from its handbook, and files a request when that is not enough.",
  retentionDays: 30,
  limits: { dailyDollars: 10 },
});
