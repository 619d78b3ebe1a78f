import { homedir } from "node:os";
import type { Edit } from "../../files/editing/settings-file.ts";
import { type Client, type OfferedModel, summaryOf, type Target } from "./client.ts";
import { lendHome } from "./gemini-home.ts";

/** The window that Gemini CLI assumes of every model. */
const ASSUMED_WINDOW = 1_048_576;

/** The entries of Gemini CLI's own picker. Side requests and subagents ask for them too. */
const GOOGLE_MODELS = {
  main: ["auto", "pro", "gemini-2.5-pro", "gemini-3-pro-preview", "gemini-3.1-pro-preview"],
  small: [
    ...["flash", "gemini-2.5-flash", "gemini-3-flash-preview", "gemini-3.5-flash", "gemini-3.8-flash"],
    ...["flash-lite", "gemini-2.5-flash-lite", "gemini-3.1-flash-lite", "gemini-3.5-flash-lite"],
    ...["gemma-4-31b-it", "gemma-4-26b-a4b-it"],
  ],
};

export const gemini: Client = {
  title: "Gemini CLI",
  command: "gemini",
  package: "@google/gemini-cli",
  keyVariable: "GEMINI_API_KEY",
  conflicts: /^(GOOGLE_(API_KEY|GENAI_\w+|VERTEX_BASE_URL)|GEMINI_(CLI_CUSTOM_HEADERS|DEFAULT_AUTH_TYPE))$/i,
  resume: ["--resume", "latest"],
  setup: ({ url, model }) => ({
    args: [],
    env: { GOOGLE_GEMINI_BASE_URL: url, GEMINI_MODEL: geminiName(model) },
    files: {},
  }),
  lend: (target, folder) => lendHome(geminiHome(), folder, geminiEdits(target)),
};

/** The folder that holds `.gemini`. */
export function geminiHome(): string {
  return process.env.GEMINI_CLI_HOME || homedir();
}

/** Gemini CLI takes `auto` for its own choice among Google's models. Cursor's is also called `default`. */
export function geminiName({ name }: OfferedModel): string {
  return name.toLowerCase() === "auto" ? "default" : name;
}

/** What Gemini CLI's settings.json needs. */
export function geminiEdits({ model, smallModel, models }: Target): Edit[] {
  const offered = new Set(models.map(geminiName));
  const standIns = [
    ...GOOGLE_MODELS.main.map((name) => [name, geminiName(model)] as const),
    ...GOOGLE_MODELS.small.map((name) => [name, geminiName(smallModel)] as const),
  ].map(([name, standIn]) => [name, offered.has(name) ? name : standIn] as const);
  const definitions = [
    ...standIns.map(([name]) => [name, { isVisible: false }]),
    ...models.map((offer) => [geminiName(offer), definitionOf(offer)]),
  ];
  const resolutions = standIns.map(([name, standIn]) => [name, { default: standIn, contexts: [] }]);
  return [
    { path: ["security", "auth", "selectedType"], value: "gemini-api-key" },
    { path: ["model", "name"], value: geminiName(model) },
    // It compacts at this share of the window that it assumes.
    {
      path: ["model", "compressionThreshold"],
      value: Number(((0.8 * model.contextWindow) / ASSUMED_WINDOW).toFixed(3)),
    },
    // Without this, it reads neither of the next two.
    { path: ["experimental", "dynamicModelConfiguration"], value: true },
    { path: ["modelConfigs", "modelDefinitions"], value: Object.fromEntries(definitions) },
    { path: ["modelConfigs", "modelIdResolutions"], value: Object.fromEntries(resolutions) },
  ];
}

function definitionOf(model: OfferedModel): object {
  return {
    displayName: model.label,
    dialogDescription: summaryOf(model),
    tier: "custom",
    isPreview: false,
    isVisible: true,
  };
}
