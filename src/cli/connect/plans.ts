// What `connect` writes for each client. Nothing here may loosen a client's approvals or its sandbox.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { GatewayKey } from "../../app/gateway-key.ts";
import { POSIX } from "../../app/shell-line.ts";
import { isTable, type Path } from "../../files/editing/format.ts";
import type { Edit, SettingsFile } from "../../files/editing/settings-file.ts";
import { claude, claudeName, claudePicker, claudeVariables } from "../launch/claude.ts";
import type { Target } from "../launch/client.ts";
import { codex, codexCatalog, codexProvider } from "../launch/codex.ts";
import { geminiEdits, geminiHome } from "../launch/gemini.ts";
import { opencodeProvider } from "../launch/opencode.ts";
import type { ConnectableName } from "./connections.ts";

export interface Connection {
  readonly target: Target;
  readonly key: Required<GatewayKey>;
  /** The program and arguments that print the key. */
  readonly keyCommand: readonly string[];
  /** Where files of our own go. */
  readonly folder: string;
}

/** The changes to one of the client's files. */
export interface FilePlan {
  readonly file: string;
  readonly holdsKey?: boolean;
  /** Where the client's picker saves a model. */
  readonly model?: Path;
  edits(connection: Connection, own: SettingsFile): Edit[];
}

export interface Plan {
  readonly files: readonly FilePlan[];
  /** JSON documents of our own, by their names in the connection's folder. */
  documents?(target: Target): Record<string, object>;
  /** Matches the variables that beat these settings. */
  readonly overriddenBy?: RegExp;
  readonly note?: string;
}

const CODEX_CATALOG = "models.json";

export const PLANS: Readonly<Record<ConnectableName, () => Plan>> = {
  codex: () => ({
    files: [{ file: codex.savedChoice.file(), model: ["model"], edits: codexEdits }],
    documents: (target) => ({ [CODEX_CATALOG]: codexCatalog(target) }),
  }),
  claude: () => ({
    files: [{ file: claude.savedChoice.file(), model: ["model"], edits: claudeEdits }],
    overriddenBy: /^(ANTHROPIC_MODEL|CLAUDE_CODE_USE_(BEDROCK|FOUNDRY|MANTLE|VERTEX))$/,
  }),
  opencode: () => ({
    files: [{ file: opencodeFile(), model: ["model"], edits: opencodeEdits }],
    overriddenBy: /^OPENCODE_CONFIG(_CONTENT)?$/,
  }),
  gemini: () => ({
    files: [
      { file: join(geminiHome(), ".gemini", "settings.json"), model: ["model", "name"], edits: geminiSettings },
      { file: join(geminiHome(), ".gemini", ".env"), holdsKey: true, edits: geminiVariables },
    ],
    overriddenBy: /^(GEMINI_(API_KEY|MODEL)|GOOGLE_GEMINI_BASE_URL)$/,
    note: "Gemini CLI reads its address and key only in folders that you have told it to trust.",
  }),
};

function codexEdits({ target, keyCommand: [command, ...args], folder }: Connection): Edit[] {
  return [
    { path: ["model"], value: target.model.name },
    { path: ["model_provider"], value: "caretgate" },
    { path: ["model_catalog_json"], value: join(folder, CODEX_CATALOG) },
    { path: ["model_providers", "caretgate"], value: { ...codexProvider(target), auth: { command, args } } },
  ];
}

function claudeEdits({ target, keyCommand }: Connection, own: SettingsFile): Edit[] {
  const ownVariables = own.get("env");
  const conflicting = Object.keys(isTable(ownVariables) ? ownVariables : {}).filter((name) =>
    claude.conflicts.test(name),
  );
  // An empty value switches a variable off. A key in the shell would beat the key command, and come to the gateway.
  const off = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", ...conflicting];
  const variables = {
    ...Object.fromEntries(off.map((name) => [name, ""])),
    ENABLE_TOOL_SEARCH: own.get("env", "ENABLE_TOOL_SEARCH") ?? "false",
    ...claudeVariables(target),
  };
  // Claude Code gives the line to cmd.exe on Windows, where no path holds a double quote.
  const helper = process.platform === "win32" ? `"${keyCommand.join('" "')}"` : POSIX.line(...keyCommand);
  return [
    { path: ["modelPicker"], value: claudePicker(target) },
    // Auto mode needs Anthropic's server. Without it, Claude Code asks.
    { path: ["permissions", "disableAutoMode"], value: "disable" },
    ...Object.entries(variables).map(([name, value]) => ({ path: ["env", name], value })),
    { path: ["apiKeyHelper"], value: helper },
    { path: ["model"], value: claudeName(target.model, target) },
  ];
}

/** Of these two, opencode lets the first win. */
function opencodeFile(): string {
  const folder = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "opencode");
  return existsSync(join(folder, "opencode.jsonc")) ? join(folder, "opencode.jsonc") : join(folder, "opencode.json");
}

function opencodeEdits({ target, key }: Connection, own: SettingsFile): Edit[] {
  const enabled = own.get("enabled_providers");
  return [
    // opencode fills in `{file:…}` before it parses the JSON, so a backslash would stay doubled.
    { path: ["provider", "caretgate"], value: opencodeProvider(target, `{file:${key.file.replaceAll("\\", "/")}}`) },
    ...(Array.isArray(enabled)
      ? [{ path: ["enabled_providers"], value: [...new Set([...enabled, "caretgate"])] }]
      : []),
    { path: ["small_model"], value: `caretgate/${target.smallModel.name}` },
    { path: ["model"], value: `caretgate/${target.model.name}` },
  ];
}

function geminiSettings({ target }: Connection): Edit[] {
  // Gemini CLI reads only the nearest `.env`, so a project's would hide the one with the gateway's address.
  return [...geminiEdits(target), { path: ["advanced", "ignoreLocalEnv"], value: true }];
}

function geminiVariables({ target, key }: Connection): Edit[] {
  return [
    { path: ["GOOGLE_GEMINI_BASE_URL"], value: target.url },
    { path: ["GEMINI_API_KEY"], value: key.value },
  ];
}
