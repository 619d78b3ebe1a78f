import type { FastifyInstance, FastifyReply } from "fastify";
import { z } from "zod";
import * as requests from "../../agents/sessions/requests.ts";
import type { Sessions } from "../../agents/sessions/sessions.ts";
import { CaretgateError } from "../../core/error.ts";
import { parseBody } from "../../core/input/parse.ts";
import type { Operation } from "../../core/operation.ts";
import { sse } from "../../dialects/common/wire.ts";
import type { Auth } from "../auth.ts";
import { reportError } from "../http/errors.ts";
import { EventStream, whenClientLeaves } from "../http/event-stream.ts";
import type { StreamTiming } from "../http/stream.ts";
import type { ServerOptions } from "../options.ts";
import { asClaim, messageHeaders, takeMessage } from "./session-messages.ts";

/** Bodies and queries are passed on unchecked, since `Sessions` checks what it is given. */
interface Input {
  readonly params: Readonly<Record<"id" | "name" | "tool" | "image", string>>;
  readonly query: never;
  readonly body: never;
}

interface Streaming {
  readonly timing: StreamTiming | undefined;
  readonly auth: Auth;
}

const RECHECK_KEY_MS = 1000;
const DIFF_TYPE = "text/x-diff";

interface Route extends Operation {
  readonly method: "get" | "post" | "delete";
  /** With parameters in braces. */
  readonly path: string;
  readonly startsRuns?: true;
  handle(sessions: Sessions, input: Input, reply: FastifyReply, streaming: Streaming): Promise<unknown>;
}

const event = z.looseObject({
  seq: z.number(),
  at: z.number(),
  type: z.string(),
  turnId: z.string().optional(),
  outcome: requests.settledTurn.shape.outcome.optional().describe("On turn.settled."),
  answer: z.string().optional().describe("On turn.settled: the text of the turn's last step."),
  output: z.unknown().optional().describe("On turn.settled: the answer, parsed. On tool.finished: the result."),
  error: requests.settledTurn.shape.error,
});

const failure = z.object({
  error: z.object({ message: z.string(), type: z.string(), code: z.string(), param: z.string().nullable() }),
});

const turn = z.union([requests.settledTurn, requests.startedTurn]);

const ROUTES: readonly Route[] = [
  {
    method: "get",
    path: "/v1/agents",
    summary: "List the agents",
    response: z.object({ agents: z.array(requests.agentInfo) }),
    handle: async (sessions) => ({ agents: await sessions.agents() }),
  },
  {
    method: "post",
    path: "/v1/agents/{name}/tools/{tool}",
    startsRuns: true,
    summary: "Call a tool with the body as its arguments. The status is 202 if the call waits for an approval",
    body: requests.toolArguments,
    response: requests.toolOutcome,
    handle: (sessions, { params, body }, reply) => withStatus(sessions.callTool(params.name, params.tool, body), reply),
  },
  {
    method: "post",
    path: "/v1/sessions",
    startsRuns: true,
    summary: "Start a session, or continue the one with this key",
    headers: messageHeaders,
    body: requests.newSession.omit({ channel: true, revision: true }),
    response: turn,
    handle: (sessions, _, reply) => takeMessage(sessions, reply, (body: requests.NewSession) => sessions.create(body)),
  },
  {
    method: "get",
    path: "/v1/sessions",
    summary: "List your sessions, the most recently active first",
    query: requests.sessionFilter,
    response: z.object({ sessions: z.array(requests.sessionInfo) }),
    handle: async (sessions, { query }) => ({ sessions: await sessions.list(query) }),
  },
  {
    method: "get",
    path: "/v1/sessions/{id}",
    summary: "Get a session",
    response: requests.sessionInfo,
    handle: (sessions, { params }) => sessions.get(params.id),
  },
  {
    method: "delete",
    path: "/v1/sessions/{id}",
    summary: "Delete a session, its events and its private workspace",
    response: z.object({ deleted: z.literal(true) }),
    handle: (sessions, { params }) => sessions.delete(params.id).then(() => ({ deleted: true })),
  },
  {
    method: "post",
    path: "/v1/sessions/{id}/messages",
    startsRuns: true,
    summary: "Send a message",
    headers: messageHeaders,
    body: requests.newMessage,
    response: turn,
    handle: (sessions, { params }, reply) => takeMessage(sessions, reply, (body) => sessions.send(params.id, body)),
  },
  {
    method: "post",
    path: "/v1/sessions/{id}/tools/{tool}",
    startsRuns: true,
    summary: "Call a tool in an idle session. The status is 202 if the call waits for an approval",
    body: requests.toolArguments,
    response: requests.toolOutcome,
    handle: (sessions, { params, body }, reply) =>
      withStatus(sessions.callTool({ id: params.id }, params.tool, body), reply),
  },
  {
    method: "post",
    path: "/v1/sessions/{id}/interrupt",
    summary: "Cancel the running turn and any that wait",
    response: z.object({ interrupted: z.boolean() }),
    handle: (sessions, { params }) => sessions.interrupt(params.id),
  },
  {
    method: "get",
    path: "/v1/sessions/{id}/events",
    summary: "Read a page of up to 8 MB of events. With Accept: text/event-stream, follow them live from Last-Event-ID",
    query: requests.eventFilter,
    response: z.object({ events: z.array(event), hasMore: z.boolean() }),
    async handle(sessions, { params, query }, reply, streaming) {
      const { accept, "last-event-id": lastSeen } = reply.request.headers;
      const filter = parseBody(requests.eventFilter, lastSeen ? { after: lastSeen } : query);
      if (!accept?.includes("text/event-stream")) return sessions.page(params.id, filter);
      return follow(sessions, params.id, filter.after, reply, streaming);
    },
  },
  {
    method: "get",
    path: "/v1/sessions/{id}/images/{image}",
    summary: "Get an image of one of the session's messages",
    response: z.string(),
    mediaType: "image/*",
    async handle(sessions, { params }, reply) {
      const { mediaType, data } = await sessions.image(params.id, params.image);
      reply.type(mediaType).header("x-content-type-options", "nosniff");
      return data;
    },
  },
  {
    method: "get",
    path: "/v1/sessions/{id}/diff",
    summary: "Get all that has changed in the session's checkout, as a unified diff of up to 10 MB",
    query: requests.diffOptions,
    response: z.string(),
    mediaType: DIFF_TYPE,
    async handle(sessions, { params, query }, reply) {
      const diff = await sessions.diff(params.id, query);
      reply.type(`${DIFF_TYPE}; charset=utf-8`).header("x-content-type-options", "nosniff");
      return diff;
    },
  },
  {
    method: "get",
    path: "/v1/approvals",
    summary: "List the calls that wait for your decision",
    response: z.object({ approvals: z.array(requests.approvalInfo) }),
    handle: async (sessions) => ({ approvals: await sessions.approvals() }),
  },
  {
    method: "post",
    path: "/v1/approvals/{id}",
    summary: "Allow or deny a call",
    body: requests.decision,
    response: z.object({ decided: z.literal(true) }),
    handle: (sessions, { params, body }) => sessions.decide(params.id, body).then(() => ({ decided: true })),
  },
  {
    method: "get",
    path: "/v1/questions",
    summary: "List the questions that wait for your answer",
    response: z.object({ questions: z.array(requests.questionInfo) }),
    handle: async (sessions) => ({ questions: await sessions.questions() }),
  },
  {
    method: "post",
    path: "/v1/questions/{id}",
    summary: "Answer a question",
    body: requests.answer,
    response: z.object({ answered: z.literal(true) }),
    async handle(sessions, { params, body }) {
      const { sender, ...answer } = parseBody(requests.answer, body);
      await sessions.answer(params.id, { ...answer, sender: asClaim(sender) });
      return { answered: true };
    },
  },
];

export function sessionRoutes(app: FastifyInstance, { host, streamTiming }: ServerOptions, auth: Auth): void {
  for (const { method, path, startsRuns, handle, ...operation } of ROUTES) {
    const config = {
      operation: { ...operation, failure },
      startsRuns: startsRuns && "agent",
      takesNamedKeys: !path.startsWith("/v1/approvals"),
    } as const;
    app[method](path.replace(/\{(\w+)\}/g, ":$1"), { config }, async (request, reply) => {
      const { person, namedKey } = request;
      if (namedKey?.agents.length === 0)
        throw new CaretgateError("forbidden", `The key "${namedKey.name}" has not been granted any agents.`);
      if (!host) throw new CaretgateError("not_found", "This server hosts no agents. Start it with --agents DIR.");
      return handle(host.sessionsOf(person.name, namedKey?.name), request as unknown as Input, reply, {
        timing: streamTiming,
        auth,
      });
    });
  }
}

async function withStatus(call: Promise<requests.ToolOutcome>, reply: FastifyReply): Promise<requests.ToolOutcome> {
  const outcome = await call;
  if (outcome.status === "waiting") reply.code(202);
  return outcome;
}

/** Reads from the log only as fast as the client takes it, so a slow client holds nothing up. */
async function follow(
  sessions: Sessions,
  id: string,
  after: number,
  reply: FastifyReply,
  streaming: Streaming,
): Promise<void> {
  await sessions.get(id);
  const stream = new EventStream(reply, { open: () => ": open\n\n", keepAlive: () => ": alive\n\n" }, streaming.timing);
  stream.begin();
  let checkedAt = Date.now();
  try {
    for await (const event of sessions.follow(id, { after, signal: whenClientLeaves(reply) })) {
      // A stream can outlast the key that opened it.
      if (Date.now() - checkedAt > RECHECK_KEY_MS) {
        await streaming.auth.identify(reply.request);
        checkedAt = Date.now();
      }
      await stream.write(`id: ${event.seq}\n${sse(event)}`);
    }
  } catch (caught) {
    // The client reconnects from the last event that it saw.
    reportError(reply.request, caught);
  } finally {
    stream.end();
  }
}
