// Offers each agent as an MCP tool. A call names its session, so any node can answer it.
import { type CallToolResult, McpServer, type ServerContext } from "@modelcontextprotocol/server";
import { z } from "zod";
import { activityOf } from "../../agents/sessions/activity.ts";
import type { StartedTurn } from "../../agents/sessions/requests.ts";
import type { Sessions } from "../../agents/sessions/sessions.ts";
import { CaretgateError, type ErrorLog, invalidField, logIfBug } from "../../core/error.ts";
import type { SessionEvent, SettledEvent } from "../../core/session.ts";
import { describePause, lastEventOf, type Pause, watchTurn } from "../watch-turn.ts";

export interface McpCaller {
  readonly sessions: Sessions;
  /** The gateway's, as the client reaches it. */
  readonly origin: string;
  /** Aborts when the client leaves, or cancels its call. */
  readonly signal: AbortSignal;
  readonly log: ErrorLog;
}

const inputSchema = z.object({
  message: z
    .string()
    .optional()
    .describe("What to ask the agent, or the answer to its question. Leave it out to wait for a session's turn."),
  session: z.string().optional().describe("From an earlier result, to go on with that conversation."),
});

const outputSchema = z.object({
  session: z.string(),
  status: z.enum(["completed", "waiting", "cancelled", "failed"]),
  text: z.string().describe("The agent's answer, what it waits for, or why it failed."),
  output: z.unknown().optional().describe("The answer as JSON, if the agent has an output schema."),
});

type Input = z.output<typeof inputSchema>;
type Output = z.output<typeof outputSchema>;

/** Clients give up on a call that has shown no progress for a minute. */
const HEARTBEAT_MS = 15_000;

export async function agentTools(caller: McpCaller, version: string): Promise<McpServer> {
  const server = new McpServer({ name: "caretgate", version }, { capabilities: { tools: { listChanged: false } } });
  for (const { name, description, problem } of await caller.sessions.agents()) {
    if (problem) continue;
    const about = `Talks to the agent ${name}, which works with tools of its own. ${description}`;
    server.registerTool(name, { description: about, inputSchema, outputSchema }, (input, context) =>
      call(caller, name, input, context).then(resultOf, (caught: unknown) => {
        const text = caller.signal.aborted ? "Cancelled." : logIfBug(caller.log, caught, "an MCP call failed").message;
        return { content: [{ type: "text", text }], isError: true };
      }),
    );
  }
  return server;
}

async function call(caller: McpCaller, agent: string, input: Input, { mcpReq }: ServerContext): Promise<Output> {
  const { sessions, signal, origin } = caller;
  const { after, ...turn } = await turnFor(sessions, agent, input);
  const progressToken = mcpReq._meta?.progressToken;
  let progress = 0;
  const report = async (message: string | undefined): Promise<void> => {
    if (progressToken === undefined || !message) return;
    const params = { progressToken, progress: ++progress, message };
    // This fails only once the client has left, which the signal says too.
    await mcpReq.notify({ method: "notifications/progress", params }).catch(() => {});
  };
  const heartbeat = setInterval(report, HEARTBEAT_MS, "Still working.");
  try {
    await report(`In the session ${turn.id}.`);
    const onEvent = (event: SessionEvent): Promise<void> => report(activityOf(event));
    return outputOf(turn.id, await watchTurn(sessions, turn, { after, signal, onEvent }), origin);
  } finally {
    clearInterval(heartbeat);
    // A call that only waited did not start the turn, and does not end it.
    if (signal.aborted && input.message) await sessions.interrupt(turn.id);
  }
}

/** The turn that a call starts or waits for, and the event after which it is to be watched. */
async function turnFor(
  sessions: Sessions,
  agent: string,
  { message, session }: Input,
): Promise<StartedTurn & { readonly after: number }> {
  if (!session) {
    if (!message) throw invalidField("message", "is needed to start a session");
    return { ...(await sessions.create({ agent, message })), after: 0 };
  }
  const info = await sessions.get(session);
  if (info.agent !== agent) throw new CaretgateError("conflict", `That session is with the agent ${info.agent}.`);
  if (message) return { ...(await sessions.send(session, { message, ifBusy: "queue" })), after: info.lastSeq };
  const { turnId = "", seq } = await lastEventOf(sessions, session);
  return { id: session, turnId, after: seq - 1 };
}

function outputOf(session: string, end: SettledEvent | Pause, origin: string): Output {
  if (end.type === "paused") {
    const text = describePause(end, session, origin, "call this tool with the session and no message");
    return { session, status: "waiting", text };
  }
  const text =
    end.outcome === "cancelled" ? "The turn was interrupted." : (end.error?.message ?? (end.answer || end.text));
  return { session, status: end.outcome, text, output: end.output };
}

/** Some clients show their model only the content, so that names the session too. */
function resultOf(output: Output): CallToolResult {
  const texts = [output.text, `To go on with this conversation, pass the session ${output.session}.`];
  return {
    content: texts.map((text) => ({ type: "text", text })),
    structuredContent: output,
    isError: output.status === "failed" || output.status === "cancelled",
  };
}
