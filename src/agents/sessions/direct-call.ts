import { CaretgateError } from "../../core/error.ts";
import { parseBody } from "../../core/input/parse.ts";
import type { JsonObject } from "../../core/transcript.ts";
import { GIT_PUSH } from "../definitions/names.ts";
import { agentFor } from "./access.ts";
import { type Caller, ownSession } from "./caller.ts";
import { admit, open, submit } from "./intake.ts";
import { follow } from "./reading.ts";
import * as requests from "./requests.ts";

/** Calls a tool without the model, as a turn of its own: in a new session of an agent, or in one that is idle. */
export async function callTool(
  caller: Caller,
  target: string | { readonly id: string },
  tool: string,
  input: JsonObject | undefined,
): Promise<requests.ToolOutcome> {
  const args = parseBody(requests.toolArguments, input) as JsonObject;
  const session = typeof target === "string" ? undefined : await ownSession(caller, target.id);
  const agent = await agentFor(caller.services, caller, session?.agent ?? String(target));
  const task = { message: `Call the tool ${tool}.`, call: { tool, args } };
  await admit(caller, task);
  if (agent.checkout && tool === GIT_PUSH) {
    if (!session)
      throw new CaretgateError("conflict", `A new session has nothing to push. Call ${GIT_PUSH} in one that has.`);
  } else if (!agent.tools.some((known) => known.name === tool)) {
    throw new CaretgateError("not_found", `The agent ${agent.name} has no tool "${tool}".`);
  }

  const started = await (session ? submit(caller, session.id, { task }, "reject") : open(caller, agent, { task }));
  const { id: sessionId, turnId } = started as requests.StartedTurn;
  for await (const event of follow(caller, sessionId, { after: session?.last_seq ?? 0 })) {
    if (event.turnId !== turnId) continue;
    if (event.type === "approval.requested") return { status: "waiting", sessionId, approvalId: event.approvalId };
    if (event.type === "tool.finished")
      return { status: "finished", sessionId, output: event.output, isError: event.isError };
    if (event.type === "turn.settled")
      throw new CaretgateError(event.error?.code ?? "conflict", event.error?.message ?? "The call was interrupted.");
  }
  throw new CaretgateError("unavailable", `The call was cut off. Session ${sessionId} has its outcome.`);
}
