import { z } from "zod";
import { failure } from "../../core/failure.ts";
import { type Client, KEY_VARIABLE, type OfferedModel, outputLimit, type Target } from "./client.ts";

/** The variable for inline configuration. opencode merges it over the user's and the project's files. */
const CONFIG_VARIABLE = "OPENCODE_CONFIG_CONTENT";

export const opencode: Client = {
  title: "opencode",
  command: "opencode",
  package: "opencode-ai",
  keyVariable: KEY_VARIABLE,
  resume: ["--continue"],
  setup(target) {
    const config = {
      ...inheritedConfig(),
      model: `caretgate/${target.model.name}`,
      small_model: `caretgate/${target.smallModel.name}`,
      enabled_providers: ["caretgate"],
      provider: { caretgate: opencodeProvider(target, `{env:${KEY_VARIABLE}}`) },
    };
    return { args: [], env: { [CONFIG_VARIABLE]: JSON.stringify(config) }, files: {} };
  },
};

/** `apiKey` says where the key is, as `{env:NAME}` or `{file:PATH}`. */
export function opencodeProvider({ url, models }: Target, apiKey: string): object {
  return {
    name: "Caretgate",
    npm: "@ai-sdk/openai-compatible",
    options: { baseURL: `${url}/v1`, apiKey },
    models: Object.fromEntries(models.map((model) => [model.name, modelEntry(model)])),
  };
}

function modelEntry(model: OfferedModel): object {
  return {
    name: model.label,
    limit: { context: model.contextWindow, output: outputLimit(model) },
    attachment: true,
    modalities: { input: ["text", "image"], output: ["text"] },
    variants: Object.fromEntries(model.efforts.map((effort) => [effort, { reasoningEffort: effort }])),
  };
}

/** What the user already has in the variable may hold their permissions, so it is kept. */
function inheritedConfig(): object {
  try {
    return z.looseObject({}).parse(JSON.parse(process.env[CONFIG_VARIABLE] || "{}"));
  } catch {
    throw failure(`${CONFIG_VARIABLE} must be a JSON object without comments, so that launch can add to it.`);
  }
}
