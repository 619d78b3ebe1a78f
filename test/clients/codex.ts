import { client, launched, workspaceWith } from "./client.ts";

const EXEC = ["codex", "exec", "--skip-git-repo-check"];
const CONFIG = `
approval_policy = "never"
sandbox_mode = "workspace-write"
check_for_update_on_startup = false
analytics.enabled = false
`;

/** Headless Codex. `config` is added to the user's config.toml. */
export function codex(gateway, workspace, { model = "auto", env = {}, config = "" } = {}) {
  const HOME = workspaceWith({ ".codex/config.toml": CONFIG + config });
  return launched(EXEC, gateway, workspace, { model, env: { HOME, ...env } });
}

/** Its own command, with the files and variables of a user who has never heard of the gateway. */
codex.plain = { command: EXEC, files: { ".codex/config.toml": CONFIG }, env: {} };

/** The arguments that continue the last session, and the calls that a model makes to use the client's tools. */
codex.resume = ["resume", "--last"];
codex.read = (path) => ({ name: "exec_command", args: { cmd: `cat ${path}` } });
codex.edit = (path, line, newLine) => ({
  name: "apply_patch",
  args: { input: `*** Begin Patch\n*** Update File: ${path}\n@@\n-${line}\n+${newLine}\n*** End Patch\n` },
});

/** Set up in config.toml, without `launch`, so that Codex's own catalog decides which tools `model` gets. */
export function codexByHand({ baseUrl, apiKey }, workspace, model, { name = "Caretgate", more = "" } = {}) {
  const config = `${CONFIG}${more}
model = "${model}"
model_provider = "caretgate"
model_providers.caretgate = { name = "${name}", base_url = "${baseUrl}", env_key = "CARETGATE_API_KEY" }
`;
  return client(EXEC, workspace, { HOME: workspaceWith({ ".codex/config.toml": config }), CARETGATE_API_KEY: apiKey });
}

/** Codex's built-in provider, pointed at the gateway. It uses a WebSocket, and has the server compact. */
export function codexAsOpenAi({ baseUrl, apiKey }, workspace, more = "") {
  const config = `${CONFIG}\nmodel = "auto"\nopenai_base_url = "${baseUrl}"\n${more}`;
  return client(EXEC, workspace, { HOME: workspaceWith({ ".codex/config.toml": config }), CODEX_API_KEY: apiKey });
}
