import { join } from "node:path";
import { client, workspaceWith } from "./client.ts";

const SETTINGS = {
  security: { auth: { selectedType: "gemini-api-key" } },
  privacy: { usageStatisticsEnabled: false },
  general: { enableAutoUpdate: false },
};

/** Headless Gemini CLI. It takes `auto` for a choice among Google's models, so it is given another name. */
export function gemini({ baseUrl, apiKey }, workspace, { model = "sim-plain" } = {}) {
  return client(["gemini", "--approval-mode", "auto_edit"], workspace, {
    GOOGLE_GEMINI_BASE_URL: new URL(baseUrl).origin,
    GEMINI_API_KEY: apiKey,
    GEMINI_MODEL: model,
    GEMINI_CLI_TRUST_WORKSPACE: "true",
    GEMINI_CLI_HOME: workspaceWith({ [join(".gemini", "settings.json")]: JSON.stringify(SETTINGS) }),
  });
}

gemini.resume = ["--resume", "latest"];
gemini.read = (path) => ({ name: "read_file", args: { file_path: path } });
gemini.edit = (path, line, newLine) => ({
  name: "replace",
  args: { file_path: path, instruction: "Fill in the blank.", old_string: line, new_string: newLine },
});
