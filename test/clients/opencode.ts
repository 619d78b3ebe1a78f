import { client, launched } from "./client.ts";

const RUN = ["opencode", "run", "--pure"];
const OFFLINE = {
  OPENCODE_DISABLE_AUTOUPDATE: "1",
  OPENCODE_DISABLE_MODELS_FETCH: "1",
  OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
};

/** Headless opencode. `launch` has it speak Chat Completions; `npm` names the provider package of another dialect. */
export function opencode(gateway, workspace, { npm = "", model = "auto", env = {} } = {}) {
  if (!npm) return launched(RUN, gateway, workspace, { model, env: { ...OFFLINE, ...env } });
  const caretgate = {
    npm,
    options: { baseURL: gateway.baseUrl, apiKey: gateway.apiKey },
    models: { [model]: { limit: { context: 200_000, output: 32_000 } } },
  };
  const OPENCODE_CONFIG_CONTENT = JSON.stringify({ model: `caretgate/${model}`, provider: { caretgate } });
  return client(RUN, workspace, { OPENCODE_CONFIG_CONTENT, ...OFFLINE, ...env });
}

opencode.plain = { command: RUN, files: {}, env: OFFLINE };
opencode.resume = ["--continue"];
opencode.read = (path) => ({ name: "read", args: { filePath: path } });
opencode.edit = (path, line, newLine) => ({
  name: "edit",
  args: { filePath: path, oldString: line, newString: newLine },
});
