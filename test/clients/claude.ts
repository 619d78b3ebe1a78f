import { launched, workspaceWith } from "./client.ts";

/** Headless Claude Code. `settings` are added to the user's settings.json. */
export function claude(gateway, workspace, { settings = {}, model = "auto", env = {} } = {}) {
  const own = { permissions: { allow: ["Read", "Edit"] }, ...settings };
  const HOME = workspaceWith({ ".claude/settings.json": JSON.stringify(own) });
  const quiet = { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1", DISABLE_AUTOUPDATER: "1" };
  return launched(["claude", "--print"], gateway, workspace, { model, env: { HOME, ...quiet, ...env } });
}

claude.resume = ["--continue"];
claude.read = (path) => ({ name: "Read", args: { file_path: path } });
claude.edit = (path, line, newLine) => ({
  name: "Edit",
  args: { file_path: path, old_string: line, new_string: newLine },
});
