import type { FastifyReply, FastifyRequest } from "fastify";
import type { Decoded, GeneratingRoute } from "../../core/dialect.ts";
import type { Client } from "../../gateway/exchange.ts";
import { apiRequestOf } from "../api-request.ts";
import { callerOf } from "../http/caller.ts";
import { reportError } from "../http/errors.ts";
import { EventStream, whenClientLeaves } from "../http/event-stream.ts";
import type { Stream } from "../http/stream.ts";
import type { ServerOptions } from "../options.ts";
import { forwardToOwner } from "../peers.ts";

/** Answers one model request, in any dialect, streamed or not. */
export async function generate(options: ServerOptions, route: GeneratingRoute, reply: FastifyReply): Promise<void> {
  const { request } = reply;
  const decoded = await route.decode(apiRequestOf(options, request));
  if (decoded.ignored.length > 0) reply.header("x-caretgate-ignored", decoded.ignored.join(", "));
  const signal = whenClientLeaves(reply);
  const client: Client = {
    signal,
    onIgnored: (name) => reply.header("x-caretgate-ignored", [...decoded.ignored, name].join(", ")),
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
    await options.team.admit(request);
    request.hasEntry = true;
    if (decoded.stream) {
      await stream(options, decoded, request, new EventStream(reply, decoded.encoder, options.streamTiming), client);
    } else {
      const answer = await options.gateway.respond(decoded.prompt, callerOf(request), client);
      reply.send(await decoded.encoder.whole(answer));
    }
  } catch (caught) {
    if (!signal.aborted) throw caught;
    reply.hijack();
    request.log.info("the client left");
  }
}

/** Streams the answer to a prompt. A failure is thrown if the stream has not begun, and otherwise ends it. */
export async function stream(
  { gateway }: ServerOptions,
  { prompt, encoder }: Pick<Decoded, "prompt" | "encoder">,
  request: FastifyRequest,
  events: Stream,
  client: Client,
): Promise<void> {
  try {
    const answer = await gateway.respond(prompt, callerOf(request), {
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
