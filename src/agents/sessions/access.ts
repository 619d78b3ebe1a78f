import type { Principal } from "../../accounts/account.ts";
import type { Allowances } from "../../accounts/person.ts";
import type { Identity } from "../../accounts/team.ts";
import { CaretgateError } from "../../core/error.ts";
import type { Agent } from "../definitions/agent.ts";
import type { Services } from "../services.ts";

/**
 * A shell on the server can read everyone's secrets, so a member may use only the agents that an admin has named, and
 * a named key only those of its owner's that it was granted.
 */
export function mayUse({ person, namedKey }: Identity, agent: string): boolean {
  return (person.role === "admin" || grants(person, agent)) && (!namedKey || grants(namedKey, agent));
}

export function grants({ agents }: Allowances, agent: string): boolean {
  return agents.some((name) => name.toLowerCase() === agent.toLowerCase());
}

export async function agentFor({ team, registry }: Services, principal: Principal, name: string): Promise<Agent> {
  checkAccess(await team.identify(principal), name);
  return registry.get(name);
}

export function checkAccess(identity: Identity, name: string): void {
  if (mayUse(identity, name)) return;
  const message = mayUse({ person: identity.person }, name)
    ? `The key "${identity.namedKey?.name}" has not been granted the agent "${name}".`
    : `You may not use the agent "${name}". An admin can allow it.`;
  throw new CaretgateError("forbidden", message);
}
