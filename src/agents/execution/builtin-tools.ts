// Where an agent's built-in tools act, and what confines them.
import type { McpServer, Workspace } from "../../core/backend.ts";
import { confined } from "../../sandbox/tools.ts";
import type { Agent } from "../definitions/agent.ts";
import { shellOf } from "../sessions/shell.ts";
import type { TurnContext } from "./context.ts";

/** The agent and its subagents, each with a policy that keeps its tools to its sandbox. */
export function withinSandbox(context: TurnContext, agent: Agent): Agent {
  const { policy, sandbox, subagents } = agent;
  return {
    ...agent,
    policy:
      typeof sandbox === "object" ? confined(policy, shellOf(context.services, agent, context.turn.session)) : policy,
    subagents: subagents.map((subagent) => withinSandbox(context, subagent)),
  };
}

/** Starts the agent's sandbox if it has one, so that a host without any fails the turn before the model is asked. */
export async function openWorkspace({ services, turn }: TurnContext, agent: Agent): Promise<Workspace> {
  const shell = shellOf(services, agent, turn.session);
  const { workspace: path, outputDir } = shell.settings;
  const { sandbox } = agent;
  if (typeof sandbox === "object") await shell.start();
  return {
    ...sharedSetUp(agent, path),
    outputDir,
    session: {
      home: shell.folders.home,
      note: typeof sandbox === "object" ? noteOn(sandbox.network, shell.folders.temp) : "",
      followsRedirects: typeof sandbox !== "object",
      lineFor: (command, cwd) => (sandbox === true ? shell.inlineFor(command) : shell.lineFor(command, cwd)),
    },
  };
}

/** The part of a workspace that is the same for every session there. */
export function sharedSetUp({ sandbox, mcpServers, dir }: Agent, path: string): Workspace {
  // Started in the workspace, `npx` or `python -m` would run what a sandboxed command had put there.
  const placed = (server: McpServer): McpServer =>
    typeof sandbox === "object" && "command" in server ? { ...server, cwd: dir } : server;
  const servers = Object.entries(mcpServers).map(([name, server]) => [name, placed(server)]);
  return { path, sandbox: sandbox === true, mcpServers: Object.fromEntries(servers) };
}

function noteOn(network: readonly string[], temp: string): string {
  const reach = network.length > 0 ? `They reach only these hosts: ${network.join(", ")}.` : "They have no network.";
  return `Your commands and tools run in a sandbox. ${reach} Keep temporary files in ${temp}, and write that path out in full.`;
}
