// The flags of a gateway in the background, which outlast the command that was given them.
import { basename, resolve } from "node:path";
import type { Flags } from "../../app/settings/load.ts";
import { flagOf, SETTINGS, type Setting, type Settings } from "../../app/settings/table.ts";
import { folderArguments } from "../folder-flags.ts";

/** The settings that `serve`, and each command that runs it, takes as flags. */
export const SERVE_FLAGS = [
  "port",
  "host",
  "backend",
  "http1",
  "demo",
  "agents",
  "policy",
  "databaseUrl",
  "advertiseUrl",
] as const;

export function givenSettings(flags: Flags): (typeof SERVE_FLAGS)[number][] {
  return SERVE_FLAGS.filter((name) => flags[name] !== undefined);
}

export interface Invocation {
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string | undefined>>;
}

/** Gives the same settings to a process in another folder. A database's URL stays out of its arguments, which all can see. */
export function invocationOf(flags: Flags, settings: Settings): Invocation {
  const args = givenSettings(flags)
    .filter((name) => name !== "databaseUrl")
    .flatMap((name) => (settings[name] === true ? [flagOf(name)] : [flagOf(name), String(settings[name])]));
  const { agents, policy, databaseUrl } = settings;
  const { NODE_EXTRA_CA_CERTS: authorities, CURSOR_AGENT_BIN: agent = "" } = process.env;
  return {
    args: [...args, ...folderArguments(flags)],
    env: {
      ...process.env,
      ...(process.env.CARETGATE_AGENTS && { CARETGATE_AGENTS: agents }),
      ...(process.env.CARETGATE_POLICY && { CARETGATE_POLICY: policy }),
      ...(authorities && { NODE_EXTRA_CA_CERTS: resolve(authorities) }),
      ...(agent !== basename(agent) && { CURSOR_AGENT_BIN: resolve(agent) }),
      ...(flags.databaseUrl && { CARETGATE_DATABASE_URL: databaseUrl }),
    },
  };
}

/** The flags that were given, with their paths made absolute. */
export function portable(flags: Flags, settings: Settings): Flags {
  const kept = (name: keyof typeof SETTINGS): unknown =>
    (SETTINGS[name] as Setting).isPath ? settings[name] : flags[name];
  return {
    ...Object.fromEntries(givenSettings(flags).map((name) => [name, kept(name)])),
    ...(flags.config && { config: settings.configFile }),
  };
}
