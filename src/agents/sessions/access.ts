import type { Person } from "../../accounts/person.ts";
import { CaretgateError } from "../../core/error.ts";
import type { Agent } from "../definitions/agent.ts";
import type { Services } from "../services.ts";

/** A shell on the server can read everyone's secrets, so a member may use only the agents that an admin has named. */
export function mayUse({ role, agents }: Person, agent: string): boolean {
  return role === "admin" || agents.some((name) => name.toLowerCase() === agent.toLowerCase());
}

export async function agentFor({ team, registry }: Services, caller: string, name: string): Promise<Agent> {
  if (mayUse(await team.person(caller), name)) return registry.get(name);
  throw new CaretgateError("forbidden", `You may not use the agent "${name}". An admin can allow it.`);
}
