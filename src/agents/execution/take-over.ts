// Goes on with a turn that waited, for a person or a slot, on a node that has since gone.

import { OUTCOME_UNKNOWN, SUBAGENT_CUT_OFF } from "../../core/call-outcome.ts";
import type { Approval } from "../../core/session.ts";
import { openCalls, outlineOf } from "../sessions/history.ts";
import { AgentLoop } from "./agent-loop.ts";
import type { Actor, TurnContext } from "./context.ts";
import type { ToolOutput } from "./run-tool.ts";

interface Resumed {
  readonly approval: Approval;
  readonly result: ToolOutput;
}

const QUOTED_ARGUMENTS = 2000;

/** Gives each open call its result: one that waits, once it is decided. Says whether any call did wait. */
export async function takeOver(context: TurnContext, top: Actor): Promise<boolean> {
  const { services, turn, gate, writer } = context;
  const stillOpen = async (): Promise<ReturnType<typeof openCalls>> =>
    openCalls(await outlineOf(services.store.log.scan(turn.session.id, { after: turn.position }), turn.id));
  await services.journal.setQueued(turn, () => false);
  await context.tokens.inherit(services, turn);
  const open = new Set((await stillOpen()).map(({ callId }) => callId));

  const resume = async (waiting: Approval): Promise<Resumed[]> => {
    const approval = await gate.inherit(waiting, top.signal);
    const actor = actorOf(top, approval.subagent);
    if (!actor || !open.has(approval.callId)) return [];
    return [{ approval, result: await new AgentLoop(context, actor).resume(approval) }];
  };
  const resumed = (await Promise.all((await services.journal.openApprovals(turn)).map(resume))).flat();

  for (const { callId, subagent, tool } of await stillOpen()) {
    const inside = subagent ? [] : resumed.filter(({ approval }) => approval.subagent?.split("/")[0] === tool);
    const output = inside.length > 0 ? reportOn(inside) : OUTCOME_UNKNOWN;
    writer.add({ type: "tool.finished", subagent, callId, output, isError: true });
  }
  return resumed.length > 0;
}

/** Gives nothing if the agent's folder no longer has that subagent. */
function actorOf(top: Actor, subagent: string | undefined): Actor | undefined {
  let agent: Actor["agent"] | undefined = top.agent;
  for (const part of subagent?.split("/") ?? []) agent = agent?.subagents.find(({ name }) => name === part);
  return agent && { ...top, agent, subagent };
}

/** A subagent does not outlast its node, so its parent is told what became of the calls that it waited for. */
function reportOn(resumed: readonly Resumed[]): string {
  return [
    SUBAGENT_CUT_OFF,
    ...resumed.map(
      ({ approval: { tool, args }, result }) =>
        `Its call: ${tool} ${JSON.stringify(args).slice(0, QUOTED_ARGUMENTS)}\nResult: ${result.output}`,
    ),
  ].join("\n\n");
}
