import { dirname } from "node:path";
import { format } from "node:util";
import { failure } from "../../core/failure.ts";
import { readSettingsFile } from "./file.ts";
import { absolute, settingsFile } from "./paths.ts";
import { flagOf, SETTING_NAMES, SETTINGS, type Setting, type SettingName, type Settings, variableOf } from "./table.ts";

export type Flags = Readonly<Partial<Record<SettingName, string | boolean>>> & {
  readonly dataDir?: string;
  readonly config?: string;
};

/** What one source says about one setting. */
interface Given {
  readonly value: unknown;
  /** Names the source and the key, for an error. */
  readonly label: string;
  /** Where a relative path starts. */
  readonly folder: string;
}

type Source = (name: SettingName) => Given | undefined;

/** Flags beat `CARETGATE_*` variables, which beat the YAML file. An empty variable or YAML value counts as unset. */
export function loadSettings(flags: Flags, env: NodeJS.ProcessEnv = process.env): Settings {
  const sources = [fromFlags(flags), fromEnvironment(env)];
  const file = settingsFile(flags, env, String(settle("dataDir", sources)));
  if (file.isInUse) sources.push(fromFile(file.path));
  return {
    ...Object.fromEntries(SETTING_NAMES.map((name) => [name, settle(name, sources)])),
    configFile: file.path,
  } as Settings;
}

function fromFlags(flags: Flags): Source {
  return (name) =>
    flags[name] !== undefined ? { value: String(flags[name]), label: flagOf(name), folder: "." } : undefined;
}

function fromEnvironment(env: NodeJS.ProcessEnv): Source {
  return (name) => {
    const label = variableOf(name);
    return env[label] ? { value: env[label], label, folder: "." } : undefined;
  };
}

function fromFile(path: string): Source {
  const entries = readSettingsFile(path);
  return (name) => {
    const entry = entries.get(name);
    return entry?.value ? { value: entry.value, label: `${path}: ${entry.key}`, folder: dirname(path) } : undefined;
  };
}

function settle(name: SettingName, sources: readonly Source[]): unknown {
  const setting: Setting = SETTINGS[name];
  const given = sources.map((source) => source(name)).find(Boolean);
  if (!given) return setting.initial;

  const parsed = setting.schema.safeParse(given.value);
  const found = setting.isPrivate ? "" : format(", not %j", given.value);
  if (!parsed.success) throw failure(`${given.label} must be ${setting.allowed}${found}.`);
  return setting.isPath ? absolute(String(parsed.data), given.folder) : parsed.data;
}
