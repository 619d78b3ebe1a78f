import type { FastifyReply, FastifyRequest } from "fastify";
import { isAgentModel } from "../../channels/models/names.ts";
import { isSideRequest } from "../../channels/models/side-requests.ts";
import type { Decoded, GeneratingRoute, Prompt, Reply } from "../../core/dialect.ts";
import { apiRequestOf } from "../api-request.ts";
import { callerOf } from "../http/caller.ts";
import { reportError } from "../http/errors.ts";
import { EventStream, whenClientLeaves } from "../http/event-stream.ts";
import type { Stream } from "../http/stream.ts";
import type { ServerOptions } from "../options.ts";
import { forwardToOwner } from "../peers.ts";
import { agentOf, type ModelClient } from "./agent-model.ts";

/** Answers one model request, in any dialect, streamed or not. */
export async function generate(options: ServerOptions, route: GeneratingRoute, reply: FastifyReply): Promise<void> {
  const { request } = reply;
  const decoded = await route.decode(apiRequestOf(options, request));
  const ignored = [...decoded.ignored];
  if (ignored.length > 0) reply.header("x-caretgate-ignored", ignored.join(", "));
  const signal = whenClientLeaves(reply);
  const client: ModelClient = {
    signal,
    onIgnored(name) {
      ignored.push(name);
      reply.header("x-caretgate-ignored", ignored.join(", "));
    },
    onSession: (id) => reply.header("x-caretgate-session", id),
    onContinuation({ way, reason }) {
      reply.header("x-caretgate-continuation", way);
      if (reason) reply.header("x-caretgate-rebuild-reason", reason);
    },
  };
  try {
    if (
      options.cluster &&
      (await forwardToOwner(options.cluster, options.dialects, decoded.prompt.messages, reply, signal))
    )
      return;
    if (decoded.stream) {
      await stream(options, decoded, request, new EventStream(reply, decoded.encoder, options.streamTiming), client);
    } else {
      const answer = await respond(options, decoded.prompt, request, client);
      reply.send(await decoded.encoder.whole(answer));
    }
  } catch (caught) {
    if (!signal.aborted) throw caught;
    reply.hijack();
    request.log.info("the client left");
  }
}

/** Has a model answer or, for `agent/NAME`, a hosted session, which counts the request and its cost itself. */
async function respond(
  options: ServerOptions,
  asked: Prompt,
  request: FastifyRequest,
  client: ModelClient,
): Promise<Reply> {
  let prompt = asked;
  if (isAgentModel(prompt.model)) {
    const agent = await agentOf(options, request, prompt.model);
    if (!isSideRequest(prompt)) return agent.ask(prompt, client);
    prompt = { ...prompt, model: agent.model, toolChoice: "none" };
  }
  await options.team.admit(request);
  request.hasEntry = true;
  return options.gateway.respond(prompt, callerOf(request), client);
}

/** Streams the answer to a prompt. A failure is thrown if the stream has not begun, and otherwise ends it. */
export async function stream(
  options: ServerOptions,
  { prompt, encoder }: Pick<Decoded, "prompt" | "encoder">,
  request: FastifyRequest,
  events: Stream,
  client: ModelClient,
): Promise<void> {
  try {
    const answer = await respond(options, prompt, request, {
      ...client,
      onDelta(delta) {
        events.begin();
        return events.write(encoder.delta(delta));
      },
    });
    events.begin();
    events.end(await encoder.finish(answer));
  } catch (caught) {
    if (events.begun && !client.signal.aborted) return events.end(encoder.fail(reportError(request, caught)));
    events.end();
    throw caught;
  }
}
