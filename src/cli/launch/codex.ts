import { homedir } from "node:os";
import { join } from "node:path";
import { SettingsFile } from "../../files/editing/settings-file.ts";
import { tomlValue } from "../../files/editing/toml.ts";
import { type Client, KEY_VARIABLE, type OfferedModel, summaryOf, type Target } from "./client.ts";

const INSTRUCTIONS = `You are a coding agent, working in the user's terminal through Codex.

- Read the code that a task touches before you change it. Follow its conventions and any AGENTS.md that covers it.
- Edit files with apply_patch, and use the shell to search, build and test. Make independent calls together.
- Finish the task, and check the result where you can. Leave unrelated code and the user's own changes alone.
- Keep to the sandbox and approval rules that you are given. Ask before doing anything that cannot be undone.
- End with a short account of what you changed, what you checked and what is left.`;

export const codex = {
  title: "Codex",
  command: "codex",
  package: "@openai/codex",
  keyVariable: KEY_VARIABLE,
  conflicts: /^(CODEX_(API_KEY|ACCESS_TOKEN)|OPENAI_BASE_URL)$/i,
  resume: ["resume", "--last"],
  savedChoice: {
    file: configFile,
    model: ["model"],
    others: [["model_reasoning_effort"]],
  },
  setup(target, folder) {
    const catalog = join(folder, "codex-models.json");
    // Codex merges these flags into the provider that `connect` wrote, and refuses one with two sources for its key.
    const hasKeyCommand =
      SettingsFile.readIfSound(configFile())?.get("model_providers", "caretgate", "auth") !== undefined;
    const provider = Object.entries({ ...codexProvider(target), ...(hasKeyCommand ? {} : { env_key: KEY_VARIABLE }) });
    const settings = {
      model: target.model.name,
      model_catalog_json: catalog,
      model_provider: "caretgate",
      ...Object.fromEntries(provider.map(([name, value]) => [`model_providers.caretgate.${name}`, value])),
    };
    return {
      args: Object.entries(settings).flatMap(([name, value]) => ["-c", `${name}=${tomlValue(value)}`]),
      env: {},
      files: { [catalog]: codexCatalog(target) },
    };
  },
} satisfies Client;

function configFile(): string {
  return join(process.env.CODEX_HOME || join(homedir(), ".codex"), "config.toml");
}

/** A provider of our own, so that the built-in one and its login are left alone. */
export function codexProvider({ url }: Target): Record<string, string> {
  return { name: "Caretgate", base_url: `${url}/v1`, wire_api: "responses" };
}

/** Fills Codex's picker. Codex also offers `apply_patch` only to a model that its catalog describes. */
export function codexCatalog({ models }: Target): object {
  return { models: models.map(catalogEntry) };
}

function catalogEntry(model: OfferedModel, priority: number): object {
  return {
    slug: model.name,
    display_name: model.label,
    description: summaryOf(model),
    base_instructions: INSTRUCTIONS,
    context_window: model.contextWindow,
    // This caps a `model_context_window` that the user has set for OpenAI's models.
    max_context_window: model.contextWindow,
    input_modalities: ["text", "image"],
    supported_reasoning_levels: model.efforts.map((effort) => ({ effort, description: `${effort} effort` })),
    shell_type: "unified_exec",
    apply_patch_tool_type: "freeform",
    truncation_policy: { mode: "tokens", limit: 10_000 },
    experimental_supported_tools: [],
    support_verbosity: false,
    supported_in_api: true,
    visibility: "list",
    priority,
  };
}
