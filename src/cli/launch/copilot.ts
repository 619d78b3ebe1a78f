import { writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { type Client, type OfferedModel, outputLimit } from "./client.ts";

export const copilot: Client = {
  title: "Copilot CLI",
  command: "copilot",
  package: "@github/copilot",
  keyVariable: "COPILOT_PROVIDER_API_KEY",
  conflicts: /^COPILOT_PROVIDERS?_/i,
  resume: ["--continue"],
  savedChoice: {
    file: () => join(process.env.COPILOT_HOME || join(homedir(), ".copilot"), "settings.json"),
    model: ["model"],
    others: [],
  },
  setup: ({ url, model }) => ({
    args: [],
    env: {
      COPILOT_PROVIDER_BASE_URL: `${url}/v1`,
      COPILOT_MODEL: model.name,
      COPILOT_PROVIDER_MAX_PROMPT_TOKENS: String(model.contextWindow - outputLimit(model)),
      COPILOT_PROVIDER_MAX_OUTPUT_TOKENS: String(outputLimit(model)),
      // With this it needs no GitHub login.
      COPILOT_OFFLINE: process.env.COPILOT_OFFLINE || "true",
    },
    files: {},
  }),
  // The variables describe one model. A file can list them all, but has to hold the key.
  lend({ url, model, models }, folder, apiKey) {
    const file = join(folder, "copilot-providers.json");
    const providers = [{ name: "caretgate", type: "openai", baseUrl: `${url}/v1`, apiKey }];
    writeFileSync(file, JSON.stringify({ providers, models: models.map(modelEntry) }), { mode: 0o600 });
    return { env: { COPILOT_PROVIDERS_CONFIG: file, COPILOT_MODEL: `caretgate/${model.name}` } };
  },
};

function modelEntry(model: OfferedModel): object {
  return {
    id: model.name,
    provider: "caretgate",
    name: model.label,
    maxContextWindowTokens: model.contextWindow,
    maxPromptTokens: model.contextWindow - outputLimit(model),
    maxOutputTokens: outputLimit(model),
    capabilities: { supports: { vision: true, reasoningEffort: model.efforts.length > 0 } },
  };
}
