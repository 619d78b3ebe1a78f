import type { Principal } from "../accounts/account.ts";
import { namesOf } from "../accounts/model-names.ts";
import type { Team } from "../accounts/team.ts";
import type { Host } from "../agents/host.ts";
import { agentOfModel, isAgentModel, modelOfAgent, noAgents } from "../channels/models/names.ts";
import type { Models, NamedModel } from "../core/dialect.ts";
import { CaretgateError } from "../core/error.ts";

/** The models of one person's account, under the names that clients may use, and then the agents that they may use. */
export function modelsOf(team: Team, host: Host | undefined, principal: Principal): Models {
  const { owner, keyName } = principal;
  return {
    async list() {
      const { catalog } = await team.accountOf(principal);
      const names = [...new Set((await catalog.list()).flatMap(namesOf))];
      const agents = (await host?.sessionsOf(owner, keyName).agents())?.filter(({ problem }) => !problem) ?? [];
      const found = [
        ...names.map(async (name) => ({ ...(await catalog.describe(name)), name })),
        ...agents.map((agent) => modelOfAgent(catalog, agent)),
      ];
      return (await Promise.all(found.map((model) => model.catch(leaveOut)))).flat();
    },

    async describe(name) {
      const { catalog } = await team.accountOf(principal);
      if (isAgentModel(name)) {
        if (!host) throw noAgents();
        const identity = await team.identify(principal);
        return modelOfAgent(catalog, await agentOfModel(host.sessionsOf(owner, keyName), identity, name));
      }
      const model = await catalog.describe(name);
      return { ...model, name: namesOf(model).find((known) => known.toLowerCase() === name.toLowerCase()) ?? name };
    },
  };
}

/** A configured alias, or an agent, that cannot run is not listed. A request for it says why. */
function leaveOut(caught: unknown): NamedModel[] {
  if (!(caught instanceof CaretgateError)) throw caught;
  return [];
}
