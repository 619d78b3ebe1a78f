import { defineAgent } from "caretgate";

export default defineAgent({
  description: "Answers the team's questions from its handbook, and files a request when that is not enough.",
  retentionDays: 30,
  // A budget in dollars needs a model with a price, which the default, "auto", lacks.
  limits: { maxTurnTokens: 500_000 },
});
