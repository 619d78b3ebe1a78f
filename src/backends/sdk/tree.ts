import type { FileSystem } from "@cursor/sdk";

const RULES_FOLDER = "/.cursor/rules";
/** The SDK cuts `AGENTS.md` short past this size. */
const MAX_AGENTS_FILE_BYTES = 102_400;

/** The files from which the SDK makes a rule of the system prompt, or nothing if no file would carry it unchanged. */
export function ruleFiles(system: string): ReadonlyMap<string, string> | undefined {
  if (system === "") return new Map();
  if (Buffer.byteLength(system) <= MAX_AGENTS_FILE_BYTES) return new Map([["/AGENTS.md", system]]);
  // A rule file has no size limit, but its parser trims the body and shortens runs of six or more dashes.
  if (system.includes("------")) return undefined;
  const rule = `---\nalwaysApply: true\n---\n<instructions>\n${system}\n</instructions>`;
  return new Map([[`${RULES_FOLDER}/instructions.mdc`, rule]]);
}

/** Stands in for the host's disk. It holds only the rules, and answers everything else with `refusal`. */
export function virtualTree(rules: ReadonlyMap<string, string>, refusal: string): FileSystem {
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
