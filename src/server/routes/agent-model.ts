import type { FastifyRequest } from "fastify";
import { agentOfModel, noAgents } from "../../channels/models/names.ts";
import type { Prompt, Reply } from "../../core/dialect.ts";
import type { Client } from "../../gateway/exchange.ts";
import { originOf, principalOf } from "../http/caller.ts";
import type { ServerOptions } from "../options.ts";

export interface ModelClient extends Client {
  /** Is told, before any delta, which session answers a request for an agent. */
  readonly onSession?: (id: string) => void;
}

interface AgentModel {
  /** The one that the agent runs on. */
  readonly model: string;
  ask(prompt: Prompt, client: ModelClient): Promise<Reply>;
}

/** The agent that a request means by `agent/NAME`. Rejects unless its sender may use that. */
export async function agentOf(
  { host, agentModels }: ServerOptions,
  request: FastifyRequest,
  named: string,
): Promise<AgentModel> {
  if (!host || !agentModels) throw noAgents();
  const principal = principalOf(request);
  const sessions = host.sessionsOf(principal.owner, principal.keyName);
  const { name, model = "" } = await agentOfModel(sessions, request, named);
  const ask: AgentModel["ask"] = (prompt, client) =>
    agentModels.respond(name, prompt, {
      ...principal,
      ...client,
      requestId: request.id,
      sessions,
      origin: originOf(request),
      onSession(id) {
        request.hasEntry = true;
        client.onSession?.(id);
      },
    });
  return { model, ask };
}
