import { DEFAULT_DATA_DIR } from "./paths.ts";
import {
  dollars,
  duration,
  type Kind,
  listOf,
  mappingTo,
  oneOf,
  origin,
  rates,
  size,
  text,
  timeUpTo,
  toggle,
  urlOf,
  wholeNumber,
} from "./values.ts";

export interface Setting<T = unknown> extends Kind<T> {
  /** The value when no source gives one. */
  readonly initial: T | undefined;
  /** Only a setting with this can be a flag. Without `argument` the flag is a switch. */
  readonly flag?: { readonly argument?: string; readonly help: string };
  /** The value is a path: `~` is expanded, and a relative one in the YAML file starts at that file's folder. */
  readonly isPath?: true;
}

const modelId = text("a model id");

/**
 * Every setting. A name gives its YAML key (`models.fallback` is nested), its variable (`CARETGATE_MODELS_FALLBACK`)
 * and its flag. Each has a row in docs/configuration.md. Secrets are not settings: they come from the environment only.
 */
export const SETTINGS = {
  port: {
    ...wholeNumber(0, 65_535),
    initial: 4747,
    flag: { argument: "number", help: "port to listen on, or 0 for any free one" },
  },
  host: {
    ...text("a host name or IP address"),
    initial: "127.0.0.1",
    flag: { argument: "address", help: "address to listen on" },
  },
  dataDir: {
    ...text("the path of a folder"),
    initial: DEFAULT_DATA_DIR,
    isPath: true,
  },
  backend: {
    ...oneOf("sdk", "acp", "direct"),
    initial: "sdk",
    flag: { argument: "name", help: "how to reach Cursor: sdk, acp or direct" },
  },
  http1: { ...toggle, initial: false, flag: { help: "reach Cursor over HTTP/1.1, where a network blocks HTTP/2" } },
  teamId: { ...wholeNumber(1), initial: undefined },
  customSystemPrompt: { ...toggle, initial: false },
  demo: { ...toggle, initial: false, flag: { help: "use a local simulator of Cursor: no account, no network" } },
  agents: {
    ...text("the path of a folder"),
    initial: undefined,
    isPath: true,
    flag: { argument: "dir", help: "folder of agents to host, a subfolder each" },
  },
  policy: {
    ...text("the path of a file"),
    initial: undefined,
    isPath: true,
    flag: { argument: "file", help: "policy for every agent, whose denials also hold for gateway requests" },
  },
  databaseUrl: {
    ...urlOf("postgres", "postgresql"),
    initial: undefined,
    flag: { argument: "url", help: "PostgreSQL database to share with other nodes, in place of SQLite" },
  },
  advertiseUrl: {
    ...urlOf("http", "https"),
    initial: undefined,
    flag: { argument: "url", help: "where other nodes reach this one (default: the listening address)" },
  },
  drainTimeout: { ...duration, initial: 60_000 },
  logLevel: { ...oneOf("silent", "error", "warn", "info", "debug"), initial: "info" },
  corsOrigins: { ...listOf(origin), initial: [] },
  maxOpenRuns: { ...wholeNumber(1), initial: 256 },
  stallTimeout: { ...duration, initial: 5 * 60_000 },
  parkTimeout: { ...duration, initial: 30 * 60_000 },
  allowPrivateImages: { ...toggle, initial: false },
  webSearch: { ...toggle, initial: true },
  "acp.maxProcesses": { ...wholeNumber(1), initial: 8 },
  "acp.idleTimeout": { ...duration, initial: 15 * 60_000 },
  "models.aliases": { ...mappingTo(modelId), initial: {} },
  "models.fallback": { ...modelId, initial: undefined },
  "models.contextWindows": { ...mappingTo(wholeNumber(1)), initial: {} },
  "models.prices": { ...mappingTo(rates), initial: {} },
  "breakers.dailyDollars": { ...dollars, initial: 0 },
  "breakers.monthlyDollars": { ...dollars, initial: 0 },
  "breakers.dailyTokens": { ...wholeNumber(0), initial: 0 },
  "breakers.repeatedCalls": { ...wholeNumber(0), initial: 100 },
  "storage.keepContent": { ...toggle, initial: true },
  "storage.retention": { ...timeUpTo(3650), initial: 30 * 86_400_000 },
  "storage.maxSize": { ...size, initial: 1e9 },
} as const satisfies Record<string, Setting>;

export type SettingName = keyof typeof SETTINGS;

export const SETTING_NAMES = Object.keys(SETTINGS) as readonly SettingName[];

type ValueOf<S> = S extends Kind<infer T> ? (S extends { initial: undefined } ? T | undefined : T) : never;

export type Settings = { readonly [Name in SettingName]: ValueOf<(typeof SETTINGS)[Name]> } & {
  /** Where the YAML file is, or would be. */
  readonly configFile: string;
};

function words(name: SettingName): string[] {
  return name.split(/\.|(?=[A-Z])/);
}

export function flagOf(name: SettingName): string {
  return `--${words(name).join("-").toLowerCase()}`;
}

export function variableOf(name: SettingName): string {
  return `CARETGATE_${words(name).join("_").toUpperCase()}`;
}
