// Makes an agent of a folder.
import { basename, dirname, join, resolve } from "node:path";
import { failure } from "../../core/failure.ts";
import { checked } from "../../files/mistakes.ts";
import { MODULE_EXTENSION } from "../../files/modules.ts";
import { guarded } from "../../files/user-code.ts";
import type { JudgeOptions, ProtectedPaths, Signature } from "../../policy/index.ts";
import { agentPolicy, BUILTIN_TOOLS, idleRules, loadPolicyFile, type PolicySource } from "../../policy/index.ts";
import { expandHome } from "../../policy/paths.ts";
import type { Agent, AgentChannel } from "./agent.ts";
import { channelOf } from "./channels.ts";
import { checkCheckout, checkoutOf } from "./checkout.ts";
import { CONFIG, DEFAULT_LIMITS } from "./config.ts";
import type { AgentConfig } from "./define.ts";
import { type FolderReader, isFolder } from "./folder-reader.ts";
import { ASK_USER, GIT_PUSH, misnamed, NAME, NAME_RULE, PARTS } from "./names.ts";
import { looseness, sandboxOf } from "./sandbox.ts";
import { READ_SKILL, readSkills, skillList, skillTool, summaryOf } from "./skills.ts";
import { toolOf } from "./tools.ts";

export interface LoadOptions extends JudgeOptions {
  readonly serverPolicy?: PolicySource | undefined;
  readonly protectedPaths: ProtectedPaths;
}

type Settings = Pick<
  Agent,
  | "model"
  | "cwd"
  | "workspaceDir"
  | "workspaceRoots"
  | "rootDir"
  | "sandbox"
  | "env"
  | "git"
  | "repositoryRules"
  | "mcpServers"
  | "hooks"
  | "unattended"
  | "limits"
>;

/** What a subagent is under. */
interface Lineage {
  readonly settings: Settings;
  /** The policy files of each agent above it, from the top. */
  readonly policies: readonly (readonly PolicySource[])[];
}

const MAX_NESTING = 4;

/** The agent is only fit to use if `reader` has no mistakes afterwards. */
export async function loadAgent(
  dir: string,
  reader: FolderReader,
  options: LoadOptions,
  parent?: Lineage,
): Promise<Agent> {
  const part = <T>(name: RegExp, read: (path: string) => T | Promise<T>): Promise<T | undefined> =>
    reader.attempt(() => {
      const path = reader.find(dir, name);
      return path === undefined ? undefined : read(path);
    });

  const entries = reader.list(dir);
  if (!NAME.test(basename(dir))) reader.mistakes.push(`${dir}: rename this folder. ${NAME_RULE}`);
  if (!entries.some((entry) => PARTS.instructions.test(entry))) {
    reader.mistakes.push(`${join(dir, "instructions.md")}: is missing. Every agent needs one.`);
  }
  reader.mistakes.push(...entries.flatMap((entry) => misnamed(dir, entry)));

  const instructions = (await part(PARTS.instructions, (file) => readInstructions(file, reader))) ?? "";
  const config = (await part(PARTS.config, (file) => readConfig(file, reader, parent))) ?? {};
  const policy = (file: string): Promise<PolicySource> => loadPolicyFile(reader.watch(file), reader.import);
  const own = [await part(PARTS.rules, policy), await part(PARTS.functions, policy)].filter((source) => !!source);
  const lineage = { settings: settingsOf(config, dir, parent?.settings), policies: [...(parent?.policies ?? []), own] };

  const { askUser = false } = config;
  const provided: Signature[] = config.checkout ? [[GIT_PUSH, ["force"]]] : [];
  const names = new Map(provided.map(([name]) => [name, "the tool that pushes the checkout"]));
  if (askUser) names.set(ASK_USER, "the tool that askUser adds");
  const claim = (name: string, path: string): void => claimName(name, path, names);
  const mistakesBefore = reader.mistakes.length;
  const skills = (await part(PARTS.skills, (root) => readSkills(root, reader))) ?? [];
  const tools = (await part(PARTS.tools, (root) => readModules(root, "tool", reader, claim, toolOf))) ?? [];
  if (skills.length > 0) tools.push(skillTool(skills));
  const subagents: Agent[] = [];
  await part(PARTS.subagents, async (root) => {
    if (lineage.policies.length > MAX_NESTING) throw failure(`${root}: subagents nest at most ${MAX_NESTING} deep.`);
    for (const path of reader.list(root).map((entry) => join(root, entry))) {
      await reader.attempt(async () => {
        if (!isFolder(path)) {
          if (/^readme\b/i.test(basename(path))) return;
          throw failure(`${path}: a subagent is a folder with an instructions.md.`);
        }
        claim(basename(path), path);
        subagents.push(await loadAgent(path, reader, options, lineage));
      });
    }
  });
  // A tool that failed to load would make the rules about it look idle.
  if (reader.mistakes.length === mistakesBefore) {
    reader.mistakes.push(
      ...own.flatMap((source) => idleRules(source, [...provided, ...signaturesOf({ tools, subagents, askUser })])),
    );
  }

  const { serverPolicy, ...judging } = options;
  const [top = [], ...below] = lineage.policies;
  return {
    ...lineage.settings,
    name: basename(dir),
    dir,
    description: config.description ?? summaryOf(instructions),
    instructions: skills.length > 0 ? `${instructions}\n\n${skillList(skills)}` : instructions,
    filesDir: await part(PARTS.files, (root) => reader.list(root) && root),
    checkout: checkoutOf(config, dir),
    retentionDays: config.retentionDays,
    outputSchema: config.outputSchema as Agent["outputSchema"],
    schedules: config.schedules ?? [],
    askUser,
    channels: (await part(PARTS.channels, (root) => readChannels(root, reader, parent))) ?? [],
    tools,
    subagents,
    policy: agentPolicy({
      ...judging,
      sources: serverPolicy ? [serverPolicy, ...top] : top,
      tightening: below.flat(),
      isSandboxed: typeof lineage.settings.sandbox === "object",
    }),
  };
}

function readInstructions(file: string, reader: FolderReader): string {
  const instructions = reader.text(file).trim();
  if (!instructions) throw failure(`${file}: is empty. Say what the agent is to do.`);
  return instructions;
}

async function readConfig(file: string, reader: FolderReader, parent: Lineage | undefined): Promise<AgentConfig> {
  const config = checked(CONFIG, await reader.import(file), () => file);
  if (parent && config.schedules?.length) throw failure(`${file}: schedules: a subagent runs only when it is called.`);
  if (parent && (config.limits?.dailyDollars ?? config.limits?.monthlyDollars) !== undefined)
    throw failure(`${file}: limits: a subagent spends from its parent's budget. Set the dollars there.`);
  const looser =
    parent && looseness(settingsOf(config, dirname(file), parent.settings).sandbox, parent.settings.sandbox);
  if (looser) throw failure(`${file}: sandbox: ${looser}`);
  checkCheckout(config, file, parent !== undefined);
  if (parent && (config.limits?.turnTimeoutMs || config.limits?.maxTurnTokens))
    throw failure(`${file}: limits: a subagent counts towards its parent's turn, so limit the turn there.`);
  return config.hooks ? { ...config, hooks: { onEvent: guarded(file, config.hooks.onEvent) } } : config;
}

function settingsOf(config: AgentConfig, dir: string, parent: Settings | undefined): Settings {
  const absolute = (path: string): string => resolve(dir, expandHome(path));
  const limits = parent?.limits ?? DEFAULT_LIMITS;
  return {
    model: config.model ?? parent?.model ?? "auto",
    cwd: config.cwd ? absolute(config.cwd) : parent?.cwd,
    workspaceDir: config.workspaceDir ? absolute(config.workspaceDir) : parent?.workspaceDir,
    workspaceRoots: config.workspaceRoots?.map(absolute) ?? parent?.workspaceRoots ?? [],
    rootDir: parent?.rootDir ?? dir,
    sandbox: sandboxOf(config.sandbox, parent?.sandbox, absolute),
    env: { ...parent?.env, ...config.env },
    git: config.git ?? parent?.git,
    mcpServers: config.mcpServers ?? parent?.mcpServers ?? {},
    repositoryRules: config.repositoryRules ?? parent?.repositoryRules ?? true,
    unattended: Boolean(config.unattended || parent?.unattended),
    hooks: config.hooks ?? parent?.hooks ?? {},
    limits: {
      toolTimeoutMs: config.limits?.toolTimeoutMs ?? limits.toolTimeoutMs,
      approvalTimeoutMs: config.limits?.approvalTimeoutMs ?? limits.approvalTimeoutMs,
      dailyDollars: config.limits?.dailyDollars ?? limits.dailyDollars,
      monthlyDollars: config.limits?.monthlyDollars ?? limits.monthlyDollars,
      maxToolCalls: config.limits?.maxToolCalls ?? limits.maxToolCalls,
      turnTimeoutMs: config.limits?.turnTimeoutMs,
      maxTurnTokens: config.limits?.maxTurnTokens,
      backgroundIdleMs: config.limits?.backgroundIdleMs ?? limits.backgroundIdleMs,
    },
  };
}

/** Reads each module of a folder, under its file's name. */
async function readModules<T>(
  root: string,
  kind: "tool" | "channel",
  reader: FolderReader,
  claim: (name: string, path: string) => void,
  make: (name: string, exported: unknown, file: string) => T,
): Promise<T[]> {
  const made: T[] = [];
  for (const entry of reader.list(root)) {
    const file = join(root, entry);
    await reader.attempt(async () => {
      if (/\.(c[jt]s|[jt]sx)$/i.test(entry)) throw failure(`${file}: a ${kind} is an ES module in a .ts or .js file.`);
      if (!MODULE_EXTENSION.test(entry) || /\.(d|test|spec)\.\w+$/i.test(entry)) return;
      const name = entry.replace(MODULE_EXTENSION, "");
      if (!NAME.test(name)) throw failure(`${file}: rename this file. ${NAME_RULE}`);
      claim(name, file);
      made.push(make(name, await reader.import(file), file));
    });
  }
  return made;
}

function readChannels(root: string, reader: FolderReader, parent: Lineage | undefined): Promise<AgentChannel[]> {
  if (parent) throw failure(`${root}: a subagent runs only when it is called, so it has no channels.`);
  const files = new Map<string, string>();
  const claim = (name: string, file: string): void => {
    if (files.has(name)) throw failure(`${file}: has the same name as ${files.get(name)}. Rename it.`);
    files.set(name, file);
  };
  return readModules(root, "channel", reader, claim, channelOf);
}

/** Rules match names in any letter case, so names must differ by more than that. */
function claimName(name: string, path: string, taken: Map<string, string>): void {
  const key = name.toLowerCase();
  const holder = BUILTIN_TOOLS.has(key) || key === READ_SKILL ? "a built-in tool" : taken.get(key);
  if (holder) throw failure(`${path}: has the same name as ${holder}. Rename it.`);
  taken.set(key, path);
}

/** Every tool that an agent's policy judges. */
function signaturesOf({ tools, subagents, askUser }: Pick<Agent, "tools" | "subagents" | "askUser">): Signature[] {
  return [
    ...(askUser ? [[ASK_USER, ["question", "options"]] satisfies Signature] : []),
    ...tools.map(
      ({ name, inputSchema: { properties } }): Signature => [name, properties ? Object.keys(properties) : undefined],
    ),
    ...subagents.flatMap((agent): Signature[] => [[agent.name, undefined], ...signaturesOf(agent)]),
  ];
}
