import type { Client } from "./client.ts";

/** Subagents and side requests ask for a model by one of these families, which Cursor knows by other names. */
const FAMILIES = ["HAIKU", "SONNET", "OPUS", "FABLE"];

/**
 * Turns off auto mode, which needs Anthropic's server. `--permission-mode` would also undo a user's stricter default.
 */
const SETTINGS = { permissions: { disableAutoMode: "disable" } };

export const claude: Client = {
  command: "claude",
  package: "@anthropic-ai/claude-code",
  // Unlike ANTHROPIC_API_KEY, this one is used without a question whose answer would be saved.
  keyVariable: "ANTHROPIC_AUTH_TOKEN",
  conflicts:
    /^(ANTHROPIC_|CLAUDE_CODE_(OAUTH_|API_KEY_|\w+_MODEL$|USE_(ANTHROPIC_|BEDROCK|FOUNDRY|GATEWAY|MANTLE|VERTEX)))/i,
  setup({ url, model, contextWindow }) {
    return {
      args: ["--settings", JSON.stringify(SETTINGS)],
      env: {
        ANTHROPIC_BASE_URL: url,
        ANTHROPIC_MODEL: model,
        ...Object.fromEntries(FAMILIES.map((family) => [`ANTHROPIC_DEFAULT_${family}_MODEL`, model])),
        CLAUDE_CODE_MAX_CONTEXT_TOKENS: String(contextWindow),
        // A tool search adds tools in mid-turn, and a run with other tools has to be sent the whole history again.
        ENABLE_TOOL_SEARCH: process.env.ENABLE_TOOL_SEARCH || "false",
        // Otherwise a provider, address or key in the user's settings files would beat these variables.
        CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: "1",
      },
      files: {},
    };
  },
};
