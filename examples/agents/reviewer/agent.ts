import { defineAgent } from "caretgate";

// For a private repository: https://x-access-token:TOKEN@github.com/OWNER/NAME.git
const url = process.env.REVIEWER_REPOSITORY;

export default defineAgent({
  description: "Reviews pull requests, and answers questions about them.",
  checkout: url ? { url } : undefined,
  // Nobody watches it work, so what the policy does not allow is denied.
  unattended: true,
  retentionDays: 30,
  // A budget in dollars needs a model with a price, which the default, "auto", lacks.
  limits: { maxTurnTokens: 5_000_000 },
});
