// What `check` says of the folders in an agent that nothing reads. They are not mistakes, so the agent still loads.
import { join } from "node:path";
import { isInside } from "../../policy/paths.ts";
import type { Agent } from "./agent.ts";
import { entriesOf, isFolder } from "./folder-reader.ts";
import { PARTS } from "./names.ts";

/** Folders that other frameworks read, and what does their job here. */
const REPLACEMENTS: readonly (readonly [RegExp, string])[] = [
  [/^(schedules?|crons?)$/i, "List them under schedules in agent.ts."],
  [/^evals?$/i, "Write tests with caretgate/testing, in a test folder."],
  [/^hooks?$/i, "Use hooks.onEvent in agent.ts to be told of events, and policy.ts to refuse a call."],
  [/^(mcp|mcp[-_]?servers|(mcp[-_]?)?connections)$/i, "List MCP servers under mcpServers in agent.ts."],
  [/^sandbox$/i, "Set sandbox in agent.ts, and put a new workspace's files in a files folder."],
  [
    /^(instructions|prompts?|rules)$/i,
    "Put the text in instructions.md or, if it is only sometimes needed, in a skill.",
  ],
  [/^agents$/i, "Name it subagents."],
  [/^channel$/i, "Name it channels."],
];
const OTHERWISE = 'If that is as you mean it, begin its name with "_".';
/** Those that are expected beside the parts: tests, and code that the agent's files import. */
const EXPECTED = /^(tests?|lib)$/i;

/** A line for each, in the agent and in its subagents. */
export function unreadFolders(agent: Agent): string[] {
  const { dir, cwd, workspaceDir, workspaceRoots, subagents } = agent;
  const workspaces = [cwd, workspaceDir, ...workspaceRoots].filter((path) => path !== undefined);
  const lines = entriesOf(dir).flatMap((entry) => {
    const path = join(dir, entry);
    const isKnown = [EXPECTED, ...Object.values(PARTS)].some((name) => name.test(entry));
    if (isKnown || !isFolder(path) || workspaces.some((workspace) => isInside(workspace, path))) return [];
    return `${path}: this folder is not read. ${REPLACEMENTS.find(([name]) => name.test(entry))?.[1] ?? OTHERWISE}`;
  });
  return [...lines, ...subagents.flatMap(unreadFolders)];
}
