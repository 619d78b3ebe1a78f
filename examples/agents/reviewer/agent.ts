import { defineAgent } from "caretgate";

// For a private repository: https://x-access-token:TOKEN@github.com/OWNER/NAME.git
const url = process.env.REVIEWER_REPOSITORY;

export default defineAgent({
  description: "Reviews pull requests, and answers questions about them.",
  checkout: url ? { url } : undefined,
  // Nobody watches it work, so what the policy does not allow is denied.
  unattended: true,
  // A pull request can hold a folder that looks like a repository, whose settings would make Git run a program.
  env: { GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "safe.bareRepository", GIT_CONFIG_VALUE_0: "explicit" },
  retentionDays: 30,
  // A budget in dollars needs a model with a price, which the default, "auto", lacks.
  limits: { maxTurnTokens: 5_000_000 },
});
