import { join } from "node:path";
import { type Client, KEY_VARIABLE, type Target } from "./client.ts";

const INSTRUCTIONS = `You are a coding agent, working in the user's terminal through Codex.

- Read the code that a task touches before you change it. Follow its conventions and any AGENTS.md that covers it.
- Edit files with apply_patch, and use the shell to search, build and test. Make independent calls together.
- Finish the task, and check the result where you can. Leave unrelated code and the user's own changes alone.
- Keep to the sandbox and approval rules that you are given. Ask before doing anything that cannot be undone.
- End with a short account of what you changed, what you checked and what is left.`;

export const codex: Client = {
  command: "codex",
  package: "@openai/codex",
  keyVariable: KEY_VARIABLE,
  conflicts: /^(CODEX_(API_KEY|ACCESS_TOKEN)|OPENAI_BASE_URL)$/i,
  setup(target, folder) {
    const catalog = join(folder, "codex-models.json");
    // A provider of our own, so that the built-in one and its login are left alone.
    const settings = {
      model: target.model,
      model_context_window: target.contextWindow,
      model_catalog_json: catalog,
      model_provider: "caretgate",
      "model_providers.caretgate.name": "Caretgate",
      "model_providers.caretgate.base_url": `${target.url}/v1`,
      "model_providers.caretgate.env_key": KEY_VARIABLE,
      "model_providers.caretgate.wire_api": "responses",
    };
    return {
      // The values are TOML, whose strings and numbers are written as JSON's are.
      args: Object.entries(settings).flatMap(([name, value]) => ["-c", `${name}=${JSON.stringify(value)}`]),
      env: {},
      files: { [catalog]: { models: [catalogEntry(target)] } },
    };
  },
};

/** Codex offers `apply_patch` only to a model that its catalog describes. */
function catalogEntry({ model, contextWindow }: Target): object {
  return {
    slug: model,
    display_name: model,
    base_instructions: INSTRUCTIONS,
    context_window: contextWindow,
    input_modalities: ["text", "image"],
    supported_reasoning_levels: ["low", "medium", "high"].map((effort) => ({
      effort,
      description: `${effort} effort`,
    })),
    shell_type: "unified_exec",
    apply_patch_tool_type: "freeform",
    truncation_policy: { mode: "tokens", limit: 10_000 },
    experimental_supported_tools: [],
    support_verbosity: false,
    supported_in_api: true,
    visibility: "list",
    priority: 0,
  };
}
