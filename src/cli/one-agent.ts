import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { type Flags, loadSettings } from "../app/settings/load.ts";
import type { Settings } from "../app/settings/table.ts";

export const AGENT_ARGUMENT = "an agent's folder, or its name under --agents (default: ./agents)";

/** For a command that hosts one agent: its settings, the folder of agents, and the agent's name there. */
export function locateAgent(given: string, flags: Flags): { settings: Settings; dir: string; agent: string } {
  const loaded = loadSettings(flags);
  // What the log would say at this level, the user is shown already.
  const settings = loaded.logLevel === "info" ? { ...loaded, logLevel: "warn" as const } : loaded;
  // Where a folder of agents is set, a bare word is a name in it, and only a path is a folder.
  const mayBeFolder = !settings.agents || basename(given) !== given;
  const isFolder = mayBeFolder && existsSync(join(given, "instructions.md"));
  return isFolder
    ? { settings, dir: dirname(resolve(given)), agent: basename(resolve(given)) }
    : { settings, dir: settings.agents ?? resolve("agents"), agent: given };
}
