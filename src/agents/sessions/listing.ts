// What callers are told of agents and sessions.
import type { z } from "zod";
import { logIfBug } from "../../core/error.ts";
import { parseBody } from "../../core/input/parse.ts";
import { keyOf } from "../../store/session-search.ts";
import type { SessionSummary } from "../../store/sessions.ts";
import { originOf } from "../checkout/checkout.ts";
import { branchOf } from "../checkout/repository.ts";
import { GIT_PUSH } from "../definitions/names.ts";
import type { Services } from "../services.ts";
import { mayUse } from "./access.ts";
import type { Caller } from "./caller.ts";
import * as requests from "./requests.ts";

export async function listAgents(caller: Caller): Promise<requests.AgentInfo[]> {
  const { registry, team, log } = caller.services;
  const describe = (name: string): Promise<requests.AgentInfo> =>
    registry.get(name).then(
      ({ description, model, tools, checkout }) => ({
        name,
        description,
        model,
        tools: [...tools.map((tool) => tool.name), ...(checkout ? [GIT_PUSH] : [])],
      }),
      (caught: unknown) => {
        const { message } = logIfBug(log, caught, `the agent ${name} could not be loaded`);
        return { name, description: "", tools: [], problem: message };
      },
    );
  const identity = await team.identify(caller);
  return Promise.all((await registry.names()).filter((name) => mayUse(identity, name)).map(describe));
}

export async function listSessions(
  caller: Caller,
  filter: z.input<typeof requests.sessionFilter>,
): Promise<requests.SessionInfo[]> {
  const { agent, ...search } = parseBody(requests.sessionFilter, filter);
  const { store, team } = caller.services;
  const { namedKey } = await team.identify(caller);
  const scope = { owner: caller.owner, ...(agent && { agent }) };
  return describeSessions(caller, await store.find(scope, { ...search, agents: namedKey?.agents }));
}

export async function describeSessions(
  { services }: Caller,
  sessions: readonly SessionSummary[],
): Promise<requests.SessionInfo[]> {
  const totalsOf = await services.runs.sinks.ledger.usage.ofSessions(sessions.map(({ id }) => id));
  const busy = sessions.filter(({ status }) => status !== "idle");
  const turns = await services.store.countTurns(busy.map(({ id }) => id));
  const stalled = await stalledAmong(services, busy);
  return sessions.map((session) => {
    const { id, agent, key, channel, workspace, status } = session;
    const origin = originOf(session);
    const queuedMessages = (turns.get(id) ?? 0) - 1;
    return {
      id,
      agent,
      key: key === null ? undefined : keyOf(key),
      channel: channel === null ? undefined : JSON.parse(channel),
      title: JSON.parse(session.title),
      workspace,
      checkout: origin && { ...origin, branch: branchOf(id) },
      status,
      ...(queuedMessages > 0 && { queuedMessages }),
      ...(stalled.includes(id) && { stalled: true as const }),
      lastSeq: session.last_seq,
      createdAt: session.created_at,
      updatedAt: session.updated_at,
      ...totalsOf(id),
    };
  });
}

/** The ids of the sessions that no live node runs, and that this one cannot take up. */
async function stalledAmong({ registry, nodes }: Services, busy: readonly SessionSummary[]): Promise<string[]> {
  const hosted = busy.length > 0 ? await registry.names() : [];
  const stalled: string[] = [];
  for (const { id, agent, runner } of busy) {
    if (hosted.includes(agent) || runner === nodes.id) continue;
    if (runner === null || !(await nodes.isAlive(runner))) stalled.push(id);
  }
  return stalled;
}
