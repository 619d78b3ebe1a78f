// A repository's instructions for agents. They are only ever text: its hooks and MCP settings are not read.
import { isUtf8 } from "node:buffer";
import { existsSync } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { join, relative } from "node:path";
import { followLinks, isInside } from "../../policy/paths.ts";
import { baseRulesOf } from "./revision.ts";
import { readPlainFile } from "./untrusted-files.ts";

/** Whether the agent may read, unasked, a file that a link leads to. */
export type MayRead = (path: string) => Promise<boolean>;

interface Rule {
  readonly path: string;
  /** When it applies, if not always. */
  readonly condition: string | undefined;
  readonly text: string;
}

const MAX_LENGTH = 60_000;
const MAX_ENTRIES = 200;
const HEADING = `# The repository's rules

These come from files in the workspace. Follow them where they do not conflict with your instructions above. A subfolder can have an AGENTS.md of its own, for work inside it.`;
const BASE_HEADING = `# The repository's rules

These come from the commit that the change is proposed against. Follow them where they do not conflict with your instructions above.`;

/** A section for the instructions, or nothing if there are no rules. A proposed change is given those of its base. */
export async function repositoryRules(
  workspace: string,
  mayRead: MayRead,
  isCheckout = false,
): Promise<string | undefined> {
  const hasBase = isCheckout && existsSync(baseRulesOf(workspace));
  const folder = followLinks(hasBase ? baseRulesOf(workspace) : workspace);
  const inWorkspace = (path: string): string => join(followLinks(workspace), relative(folder, path));
  const rules: Rule[] = [];
  for (const path of await ruleFiles(folder)) {
    const real = await inside(folder, path);
    if (!real || (real !== join(folder, path) && !(await mayRead(inWorkspace(real))))) continue;
    const bytes = await readPlainFile(Buffer.from(real), 4 * MAX_LENGTH).catch(() => undefined);
    const rule = bytes && ruleOf(path, decode(bytes));
    if (rule?.text) rules.push(rule);
  }

  let room = MAX_LENGTH;
  const sections = rules
    .toSorted((one, other) => Number(!!one.condition) - Number(!!other.condition))
    .map(({ path, condition, text }) => {
      const shown = text.slice(0, room).toWellFormed();
      room -= shown.length;
      const rest = shown.length < text.length && "[There is no room for the rest. Read the file.]";
      return [`## ${path}`, condition, shown, rest].filter(Boolean).join("\n\n");
    });
  return sections.length > 0 ? [hasBase ? BASE_HEADING : HEADING, ...sections].join("\n\n") : undefined;
}

async function ruleFiles(folder: string): Promise<string[]> {
  const list = async (path: string): Promise<string[]> => {
    const real = await inside(folder, path);
    return real ? (await readdir(real).catch(() => [])).sort() : [];
  };
  const files = (await list(".")).filter((name) => /^agents\.md$/i.test(name));
  const paths = [".cursor/rules"];
  for (const path of paths) {
    const stats = await stat(join(folder, path)).catch(() => undefined);
    if (stats?.isFile() && /\.mdc?$/i.test(path)) files.push(path);
    if (!stats?.isDirectory()) continue;
    paths.push(...(await list(path)).slice(0, MAX_ENTRIES + 1 - paths.length).map((name) => `${path}/${name}`));
  }
  return files;
}

/** Where a path leads, unless that is out of the folder. */
async function inside(folder: string, path: string): Promise<string | undefined> {
  const real = await realpath(join(folder, path)).catch(() => undefined);
  return real && isInside(real, folder) ? real : undefined;
}

/** Nobody is there to save the file again, so it is read as Windows may have saved it. */
function decode(bytes: Buffer): string {
  const marked = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)];
  // A file that was cut short can end within a character.
  const isPlain = isUtf8(bytes) || bytes.length === 4 * MAX_LENGTH;
  return new TextDecoder(marked ?? (isPlain ? "utf-8" : "windows-1252"))
    .decode(bytes)
    .replace(/\r\n?/g, "\n")
    .replaceAll("\0", "");
}

/** Cursor's front matter is often not YAML, as in `globs: *.ts`, so it is read by the line. */
function ruleOf(path: string, content: string): Rule {
  const lines = content.trim().split("\n");
  const end = lines[0]?.trim() === "---" ? lines.findIndex((line, index) => index > 0 && line.trim() === "---") : -1;
  if (end < 0 || !path.startsWith(".cursor/")) return { path, condition: undefined, text: lines.join("\n") };

  const fields = lines
    .slice(1, end)
    .join("\n")
    .split(/\n(?=\w+:)/);
  const field = (name: string): string => {
    const value = fields.find((field) => field.toLowerCase().startsWith(`${name}:`))?.slice(name.length + 1, 300);
    return (value ?? "")
      .replace(/\s+/g, " ")
      .trim()
      .replace(/^(\[\]|""|''|[>|]-? )/, "")
      .toWellFormed();
  };
  const uses = [
    field("globs") && `to files that match ${field("globs")}`,
    field("description") && `where this is relevant: ${field("description")}`,
  ].filter(Boolean);
  const condition = `Applies only ${uses.join(", or ") || "when a message names it"}`;
  const text = lines
    .slice(end + 1)
    .join("\n")
    .trim();
  return { path, condition: /^["']?true\b/i.test(field("alwaysapply")) ? undefined : condition, text };
}
