import { posix } from "node:path";
import type { FileSystem, ToolName } from "@cursor/sdk";
import type { RunRequest } from "../../core/backend.ts";
import { maySaveFiles, refusalText, toolNamer } from "../cursor/tools.ts";
import type { RunLink, ToolEnvironment, ToolUpdate } from "./environment.ts";
import type { Runtime } from "./runtime.ts";

const RULES_FOLDER = "/.cursor/rules";
/** The SDK cuts `AGENTS.md` short past this size. */
const MAX_AGENTS_FILE_BYTES = 102_400;

/** The environment of a run without a workspace, where built-in tools reach only the files that Cursor saved. */
export function onVirtualTree(
  runtime: Runtime,
  { system, replacesSystem, tools, webSearch }: RunRequest,
  run: RunLink,
): ToolEnvironment {
  const rules = replacesSystem ? undefined : ruleFiles(system);
  const nameOf = toolNamer(tools);
  const refusal = refusalText(
    tools.map(({ name }) => nameOf(name)),
    webSearch,
  );
  const refused = new Set<string>();
  const allowed: ToolName[] = tools.length > 0 ? ["mcp"] : [];
  if (maySaveFiles(tools, webSearch)) allowed.push("read", "grep");
  if (webSearch) allowed.push("webSearch");
  return {
    lead: rules ? undefined : system,

    async enter() {
      const platform = await runtime.platform();
      const { sdk, cwd, options } = platform;
      const local = { ...options.local, fs: virtualTree(rules ?? new Map(), refusal) };
      return {
        sdk,
        cwd,
        // `tools` only asks upstream to leave its own tools out. The virtual tree is what keeps them off the host.
        options: { ...options, tools: allowed, local },
        retire: () => runtime.retire(platform),
      };
    },

    onToolUpdate(update) {
      const { callId, toolCall } = update;
      // The SDK does not report lookups in the tool catalog.
      if (refused.has(callId) || !showsRefusal(update)) return;
      // The SDK words a shell's refusal itself, and recommends its other built-in tools.
      if (refused.size === 0) run.steer(refusal);
      refused.add(callId);
      run.emit({ type: "refusal", tool: toolCall.type });
    },
  };
}

/**
 * Whether an update shows that a built-in tool is refused. The SDK saves files for the model in a `/tmp` that is in
 * memory and the run's own, so a read or a search there is refused only if it finds no such file.
 */
function showsRefusal({ type, toolCall }: ToolUpdate): boolean {
  if (toolCall.type === "mcp") return false;
  const path = (toolCall.type === "read" || toolCall.type === "grep") && posix.resolve("/", toolCall.args.path ?? "");
  if (!path || !/^\/tmp(\/|$)/.test(path)) return type === "tool-call-started";
  return type === "tool-call-completed" && toolCall.result?.status === "error";
}

/** The files from which the SDK makes a rule of the system prompt, or nothing if no file would carry it unchanged. */
function ruleFiles(system: string): ReadonlyMap<string, string> | undefined {
  if (system === "") return new Map();
  if (Buffer.byteLength(system) <= MAX_AGENTS_FILE_BYTES) return new Map([["/AGENTS.md", system]]);
  // A rule file has no size limit, but its parser trims the body and shortens runs of six or more dashes.
  if (system.includes("------")) return undefined;
  const rule = `---\nalwaysApply: true\n---\n<instructions>\n${system}\n</instructions>`;
  return new Map([[`${RULES_FOLDER}/instructions.mdc`, rule]]);
}

/** Stands in for the host's disk. It holds only the rules, and answers everything else with `refusal`. */
function virtualTree(rules: ReadonlyMap<string, string>, refusal: string): FileSystem {
  const refuse = (): never => {
    throw new Error(refusal);
  };
  return {
    stat: async (path) => ({ kind: path === "/" ? "directory" : "file" }),
    read: async (path) => rules.get(path) ?? refuse(),
    async *list(prefix) {
      if (prefix !== RULES_FOLDER) refuse();
      for (const path of rules.keys()) if (path.startsWith(RULES_FOLDER)) yield { path };
    },
    glob: refuse,
    grep: refuse,
    write: async () => refuse(),
    delete: async () => refuse(),
  };
}
