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
  setup({ url, model: name, contextWindow }) {
    // For a model that it knows, Claude Code ignores the stated window: `[1m]` makes it a million, and without that
    // the switch below makes it 200,000. The switch also keeps its "Default" entry from adding `[1m]`.
    const isLarge = contextWindow >= 1_000_000;
    const model = isLarge && !/\[1m\]$/i.test(name) ? `${name}[1m]` : name;
    return {
      args: ["--settings", JSON.stringify(SETTINGS)],
      env: {
        ANTHROPIC_BASE_URL: url,
        ANTHROPIC_MODEL: model,
        ...Object.fromEntries(FAMILIES.map((family) => [`ANTHROPIC_DEFAULT_${family}_MODEL`, model])),
        CLAUDE_CODE_MAX_CONTEXT_TOKENS: String(contextWindow),
        ...(isLarge ? {} : { CLAUDE_CODE_DISABLE_1M_CONTEXT: "1" }),
        // A tool search adds tools in mid-turn, and a run with other tools has to be sent the whole history again.
        ENABLE_TOOL_SEARCH: process.env.ENABLE_TOOL_SEARCH || "false",
        // Otherwise a provider, address or key in the user's settings files would beat these variables.
        CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: "1",
      },
      files: {},
    };
  },
};
