import { z } from "zod";
import { failure } from "../../core/failure.ts";
import { type Client, KEY_VARIABLE } from "./client.ts";

/** The variable for inline configuration. opencode merges it over the user's and the project's files. */
const CONFIG_VARIABLE = "OPENCODE_CONFIG_CONTENT";
const MAX_OUTPUT = 32_000;

export const opencode: Client = {
  command: "opencode",
  package: "opencode-ai",
  keyVariable: KEY_VARIABLE,
  setup({ url, model, contextWindow }) {
    // opencode keeps `output` free, and compacts when the rest of the window is full.
    const limit = { context: contextWindow, output: Math.min(MAX_OUTPUT, Math.ceil(contextWindow / 4)) };
    const caretgate = {
      name: "Caretgate",
      npm: "@ai-sdk/openai-compatible",
      options: { baseURL: `${url}/v1`, apiKey: `{env:${KEY_VARIABLE}}` },
      models: { [model]: { limit, attachment: true, modalities: { input: ["text", "image"], output: ["text"] } } },
    };
    const config = {
      ...inheritedConfig(),
      model: `caretgate/${model}`,
      small_model: `caretgate/${model}`,
      enabled_providers: ["caretgate"],
      provider: { caretgate },
    };
    return { args: [], env: { [CONFIG_VARIABLE]: JSON.stringify(config) }, files: {} };
  },
};

/** What the user already has in the variable may hold their permissions, so it is kept. */
function inheritedConfig(): object {
  try {
    return z.looseObject({}).parse(JSON.parse(process.env[CONFIG_VARIABLE] || "{}"));
  } catch {
    throw failure(`${CONFIG_VARIABLE} must be a JSON object without comments, so that launch can add to it.`);
  }
}
