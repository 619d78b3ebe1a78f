/** The environment variables of an agent's commands. */
import { inheritedVariables } from "../core/environment.ts";
import type { SessionFolders, ShellSettings } from "./settings.ts";

/** Output goes to a model, not to a terminal, and nobody answers a prompt. */
const UNATTENDED = { TERM: "dumb", NO_COLOR: "1", FORCE_COLOR: "0", GIT_TERMINAL_PROMPT: "0", GIT_EDITOR: "true" };

/** What a new HOME starts with. A repository's own identity, and the agent's `git` setting, come before it. */
export const GIT_CONFIG = "[user]\n\tname = Caretgate\n\temail = caretgate@localhost\n";

/** The variables that name a session's own folders, which an agent's `env` cannot set. */
export function folderVariables({ home, temp }: SessionFolders): Record<string, string> {
  const windows = process.platform === "win32" && { USERPROFILE: home, TEMP: temp, TMP: temp };
  return { HOME: home, TMPDIR: temp, ...windows };
}

export function environmentOf(
  { env, git }: ShellSettings,
  folders: SessionFolders,
  proxy: Readonly<Record<string, string>>,
): Record<string, string> {
  const identity = git && {
    GIT_AUTHOR_NAME: git.name,
    GIT_AUTHOR_EMAIL: git.email,
    GIT_COMMITTER_NAME: git.name,
    GIT_COMMITTER_EMAIL: git.email,
  };
  const all = Object.entries({
    ...inheritedVariables(),
    ...UNATTENDED,
    ...proxy,
    ...identity,
    ...env,
    ...folderVariables(folders),
  });
  // Windows takes `Path` and `PATH` for one name.
  return Object.fromEntries(
    process.platform === "win32" ? all.map(([name, value]) => [name.toUpperCase(), value]) : all,
  );
}

export function searchPathOf({ env }: Pick<ShellSettings, "env">): string {
  return env.PATH ?? process.env.PATH ?? "";
}
