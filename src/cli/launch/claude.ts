import { homedir } from "node:os";
import { join } from "node:path";
import { type Client, type OfferedModel, summaryOf, type Target } from "./client.ts";

export const claude = {
  title: "Claude Code",
  command: "claude",
  package: "@anthropic-ai/claude-code",
  // Unlike ANTHROPIC_API_KEY, this one is used without a question whose answer would be saved.
  keyVariable: "ANTHROPIC_AUTH_TOKEN",
  conflicts:
    /^(ANTHROPIC_|CLAUDE_CODE_(OAUTH_|API_KEY_|\w+_MODEL$|USE_(ANTHROPIC_|BEDROCK|FOUNDRY|GATEWAY|MANTLE|VERTEX)))/i,
  resume: ["--continue"],
  savedChoice: {
    file: () => join(process.env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude"), "settings.json"),
    model: ["model"],
    others: [],
  },
  setup(target, folder) {
    const file = join(folder, "claude-settings.json");
    // Auto mode needs Anthropic's server. `--permission-mode` would also undo a user's stricter default.
    const settings = { permissions: { disableAutoMode: "disable" }, modelPicker: claudePicker(target) };
    return {
      args: ["--settings", file],
      env: {
        ...claudeVariables(target),
        ANTHROPIC_MODEL: claudeName(target.model, target),
        // A tool search adds tools in mid-turn, and a run with other tools has to be sent the whole history again.
        ENABLE_TOOL_SEARCH: process.env.ENABLE_TOOL_SEARCH || "false",
        // Otherwise a provider, address or key in the user's settings files would beat these variables.
        CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: "1",
      },
      files: { [file]: settings },
    };
  },
} satisfies Client;

// Claude Code takes no window for each model. A name that ends in `[1m]` has a million tokens. Any other has 200,000
// or a million if Claude Code knows it, and otherwise one stated figure. A switch turns every million off, and also
// keeps the "Default" entry from adding `[1m]`. So a session either has its million or does not, as its model does.

function isLarge({ contextWindow }: OfferedModel): boolean {
  return contextWindow >= 1_000_000;
}

export function claudeName(model: OfferedModel, target: Target): string {
  return isLarge(model) && isLarge(target.model) && !/\[1m\]$/i.test(model.name) ? `${model.name}[1m]` : model.name;
}

export function claudeVariables(target: Target): Record<string, string> {
  const { url, model, smallModel } = target;
  const name = claudeName(model, target);
  const smallest = Math.min(...target.models.map(({ contextWindow }) => contextWindow));
  return {
    ANTHROPIC_BASE_URL: url,
    // Subagents and side requests ask for a model by one of these families, which Cursor knows by other names.
    ANTHROPIC_DEFAULT_HAIKU_MODEL: claudeName(smallModel, target),
    ANTHROPIC_DEFAULT_SONNET_MODEL: name,
    ANTHROPIC_DEFAULT_OPUS_MODEL: name,
    ANTHROPIC_DEFAULT_FABLE_MODEL: name,
    CLAUDE_CODE_MAX_CONTEXT_TOKENS: String(isLarge(model) ? smallest : model.contextWindow),
    ...(isLarge(model) ? {} : { CLAUDE_CODE_DISABLE_1M_CONTEXT: "1" }),
  };
}

/** Each model once, with the context that is of this session's kind if it has one. */
export function claudePicker(target: Target): object {
  const suits = (model: OfferedModel): boolean => isLarge(model) === isLarge(target.model);
  const variants = Map.groupBy(target.models, ({ name }) => name.replace(/\[.*/, ""));
  const options = [...variants.values()]
    .flatMap((models) => (models.some(suits) ? models.filter(suits) : models))
    .map((model) => ({ model: claudeName(model, target), label: model.label, description: summaryOf(model) }));
  return { replaceBuiltInOptions: true, options };
}
