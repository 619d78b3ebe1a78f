import { join } from "node:path";
import { client, workspaceWith } from "./client.ts";

const COMMAND = ["gemini", "--approval-mode", "auto_edit"];
const BY_KEY = { security: { auth: { selectedType: "gemini-api-key" } } };
const SETTINGS = {
  privacy: { usageStatisticsEnabled: false },
  general: { enableAutoUpdate: false },
};

/** Headless Gemini CLI. It takes `auto` for a choice among Google's models, so it is given another name. */
export function gemini({ baseUrl, apiKey }, workspace, { model = "sim-plain" } = {}) {
  return client(COMMAND, workspace, {
    GOOGLE_GEMINI_BASE_URL: new URL(baseUrl).origin,
    GEMINI_API_KEY: apiKey,
    GEMINI_MODEL: model,
    GEMINI_CLI_TRUST_WORKSPACE: "true",
    GEMINI_CLI_HOME: workspaceWith({ [join(".gemini", "settings.json")]: JSON.stringify({ ...SETTINGS, ...BY_KEY }) }),
  });
}

gemini.plain = {
  command: COMMAND,
  files: { ".gemini/settings.json": JSON.stringify(SETTINGS) },
  env: { GEMINI_CLI_TRUST_WORKSPACE: "true" },
};
gemini.resume = ["--resume", "latest"];
gemini.read = (path) => ({ name: "read_file", args: { file_path: path } });
gemini.edit = (path, line, newLine) => ({
  name: "replace",
  args: { file_path: path, instruction: "Fill in the blank.", old_string: line, new_string: newLine },
});
