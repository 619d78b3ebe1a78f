import { CLOSED } from "../../sandbox/settings.ts";
import type { Shell } from "../../sandbox/shell.ts";
import type { SessionRow } from "../../store/session-change.ts";
import type { Agent } from "../definitions/agent.ts";
import type { HostOptions } from "../services.ts";
import { outputDirOf } from "./output.ts";

/**
 * A session's shell, under an agent's or a subagent's settings. Only Cursor's SDK can start Cursor's own sandbox, so
 * for `sandbox: true` the commands that Caretgate runs itself get its own, with nothing added.
 */
export function shellOf(
  services: HostOptions,
  agent: Agent,
  { id, workspace }: Pick<SessionRow, "id" | "workspace">,
): Shell {
  const { env, git, cwd, limits } = agent;
  const sandbox = agent.sandbox === true ? CLOSED : agent.sandbox || undefined;
  const outputDir = outputDirOf(services, id);
  // The agent's folder may be a link to somewhere else, and `cwd` holds other sessions' workspaces.
  const hidden = [agent.rootDir, ...(cwd ? [cwd] : [])];
  return services.shells.of(id, { sandbox, env, git, workspace, outputDir, hidden }, limits.backgroundIdleMs);
}
