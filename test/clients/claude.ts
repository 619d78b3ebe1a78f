import { launched, workspaceWith } from "./client.ts";

const PRINT = ["claude", "--print"];
const SETTINGS = { permissions: { allow: ["Read", "Edit"] } };
const QUIET = { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1", DISABLE_AUTOUPDATER: "1" };

/** Headless Claude Code. `settings` are added to the user's settings.json. */
export function claude(gateway, workspace, { settings = {}, model = "auto", env = {} } = {}) {
  const HOME = workspaceWith({ ".claude/settings.json": JSON.stringify({ ...SETTINGS, ...settings }) });
  return launched(PRINT, gateway, workspace, { model, env: { HOME, ...QUIET, ...env } });
}

claude.plain = {
  command: PRINT,
  files: { ".claude/settings.json": JSON.stringify(SETTINGS) },
  // A key for Anthropic, left in the shell, must not be what the gateway is sent.
  env: { ...QUIET, ANTHROPIC_API_KEY: "anthropic-key" },
};
claude.resume = ["--continue"];
claude.read = (path) => ({ name: "Read", args: { file_path: path } });
claude.edit = (path, line, newLine) => ({
  name: "Edit",
  args: { file_path: path, old_string: line, new_string: newLine },
});
