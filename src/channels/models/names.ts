// Agents under the names of models.
import type { Catalog } from "../../accounts/catalog.ts";
import type { Identity } from "../../accounts/team.ts";
import { checkAccess } from "../../agents/sessions/access.ts";
import type { AgentInfo } from "../../agents/sessions/requests.ts";
import type { Sessions } from "../../agents/sessions/sessions.ts";
import type { NamedModel } from "../../core/dialect.ts";
import { CaretgateError } from "../../core/error.ts";
import { failure } from "../../core/failure.ts";

const PREFIX = "agent/";

export function isAgentModel(model: string): boolean {
  return model.slice(0, PREFIX.length).toLowerCase() === PREFIX;
}

export function noAgents(): CaretgateError {
  return notFound("This server hosts no agents. Start it with --agents DIR.");
}

/** The agent that a model's name means. Rejects if there is none, it is not the caller's to use, or it is broken. */
export async function agentOfModel(sessions: Sessions, identity: Identity, model: string): Promise<AgentInfo> {
  const asked = model.slice(PREFIX.length, PREFIX.length + 100);
  checkAccess(identity, asked);
  const agents = await sessions.agents();
  const agent =
    agents.find(({ name }) => name === asked) ?? agents.find(({ name }) => name.toLowerCase() === asked.toLowerCase());
  if (agent?.problem) throw failure(agent.problem);
  if (agent) return agent;
  const choices = agents.length > 0 ? ` You may use ${agents.map(({ name }) => PREFIX + name).join(", ")}.` : "";
  throw notFound(`There is no agent ${JSON.stringify(asked)}.${choices}`);
}

/** An agent has the window of its own model. Rejects if the caller may not use that. */
export async function modelOfAgent(catalog: Catalog, { name, model = "" }: AgentInfo): Promise<NamedModel> {
  const id = PREFIX + name;
  const contextWindow = catalog.windowOf(await catalog.choose(model)).limit;
  return { id, name: id, displayName: id, aliases: [], parameters: [], variants: [], defaults: {}, contextWindow };
}

function notFound(message: string): CaretgateError {
  return new CaretgateError("model_not_found", message, { field: "model" });
}
