import { realpath } from "node:fs/promises";
import { openCheckout } from "../checkout/checkout.ts";
import { repositoryRules } from "../checkout/rules.ts";
import type { Agent } from "../definitions/agent.ts";
import { withinSandbox } from "./builtin-tools.ts";
import type { TurnContext } from "./context.ts";

/** Readies the workspace for a turn, and gives the agent as it is to work there. The dispatcher lets go of the folder. */
export async function enterWorkspace(context: TurnContext, agent: Agent, signal: AbortSignal): Promise<Agent> {
  const { services, turn, gate } = context;
  const { id, workspace, is_private, checkout } = turn.session;
  const shared = agent.workspaceDir && (await realpath(agent.workspaceDir).catch(() => undefined));
  if (!is_private && workspace !== shared) {
    await services.locks.acquire(workspace, turn.id, signal, (wait) => {
      services.log.info(`Session ${id} waits for another turn in ${workspace}.`);
      return context.whileQueued(wait);
    });
  }

  async function withRules(actor: Agent): Promise<Agent> {
    const mayRead = async (path: string): Promise<boolean> =>
      (await actor.policy.beforeTool({ tool: "read", args: { path }, kind: "builtin" }, gate.context)).action ===
      "allow";
    const rules = actor.repositoryRules ? await repositoryRules(workspace, mayRead, checkout !== null) : undefined;
    return {
      ...actor,
      instructions: rules ? `${actor.instructions}\n\n${rules}` : actor.instructions,
      subagents: await Promise.all(actor.subagents.map(withRules)),
    };
  }
  return withRules(await openCheckout(context, withinSandbox(context, agent), signal));
}
