// Skills: instructions that the model reads only when it needs them.
import { realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { z } from "zod";
import { failure } from "../../core/failure.ts";
import { checked } from "../../files/mistakes.ts";
import { readText } from "../../files/text.ts";
import { parseYaml } from "../../files/yaml.ts";
import { isInside } from "../../policy/paths.ts";
import type { AgentTool } from "./agent.ts";
import { type FolderReader, isFolder } from "./folder-reader.ts";
import { toolOf } from "./tools.ts";

export const READ_SKILL = "read_skill";

export interface Skill {
  readonly name: string;
  readonly description: string;
  readonly file: string;
  /** Set if it has a folder of its own, which may hold more files. */
  readonly dir: string | undefined;
}

const MAX_SUMMARY_LENGTH = 200;
/** Skills written for other tools have more keys, which do no harm. */
const FRONT_MATTER = z.object({ description: z.string().nullish() }).nullable();

export async function readSkills(root: string, reader: FolderReader): Promise<Skill[]> {
  const skills: Skill[] = [];
  for (const entry of reader.list(root)) {
    const path = join(root, entry);
    const dir = isFolder(path) ? path : undefined;
    if (!dir && !/^(?!readme\.).+\.md$/i.test(entry)) continue;
    await reader.attempt(() => {
      const name = dir ? entry : entry.slice(0, -".md".length);
      const file = dir ? reader.find(dir, /^skill\.md$/i) : path;
      if (!file) throw failure(`${path}: has no SKILL.md.`);
      if (skills.some((skill) => skill.name === name)) throw failure(`${file}: there is another skill named ${name}.`);
      skills.push({ name, description: describe(file, reader.text(file)), file, dir });
    });
  }
  return skills;
}

function describe(file: string, text: string): string {
  const [head = "", yaml = ""] = /^(\s*---[ \t]*\n(?:.*\n)*?)---[ \t]*(?:\n|$)/.exec(text) ?? [];
  const body = text.slice(head.length);
  if (!body.trim()) throw failure(`${file}: is empty.`);
  const { description } = checked(FRONT_MATTER, parseYaml(file, yaml).value, () => file) ?? {};
  return description?.replace(/\s+/g, " ").trim() || summaryOf(body);
}

/** The first line of some Markdown that is not a heading, or else its heading. */
export function summaryOf(markdown: string): string {
  const lines = markdown.split("\n").filter((line) => /[\p{L}\p{N}]/u.test(line));
  const line = lines.find((line) => !line.startsWith("#")) ?? lines[0] ?? "";
  return line.replace(/^#+/, "").trim().slice(0, MAX_SUMMARY_LENGTH).toWellFormed();
}

export function skillList(skills: readonly Skill[]): string {
  const lines = skills.map(({ name, description }) => `- ${name}: ${description}`);
  return ["# Skills", "", `Before a task that one of these covers, read it with ${READ_SKILL}.`, "", ...lines].join(
    "\n",
  );
}

export function skillTool(skills: readonly Skill[]): AgentTool {
  const inputSchema = z.object({
    name: z.enum(skills.map(({ name }) => name)),
    file: z.string().optional().describe("A file that the skill refers to, relative to the skill's folder."),
  });
  function execute({ name, file }: z.infer<typeof inputSchema>): string {
    const skill = skills.find((skill) => skill.name === name);
    try {
      if (skill && (!file || file === basename(skill.file))) return readText(skill.file);
      const path = skill?.dir && realpathSync(resolve(skill.dir, file ?? ""));
      if (path && isInside(path, realpathSync(dirname(skill.file)))) return readText(path);
    } catch {
      // The answer below is the same whatever lies outside the folder.
    }
    throw failure(`The skill ${name} has no text file ${JSON.stringify(file ?? "SKILL.md")}.`);
  }
  return toolOf(READ_SKILL, { description: "Reads one of your skills.", inputSchema, execute }, READ_SKILL);
}
