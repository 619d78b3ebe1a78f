// What HTTP adds to a message for a session, and what it may not say.
import type { FastifyReply } from "fastify";
import { z } from "zod";
import * as requests from "../../agents/sessions/requests.ts";
import type { Sessions } from "../../agents/sessions/sessions.ts";
import { invalidField } from "../../core/error.ts";
import { parseBody } from "../../core/input/parse.ts";
import { whenClientLeaves } from "../http/event-stream.ts";

export const messageHeaders = z.object({ "idempotency-key": requests.idempotencyKey.optional() });

/** The fields that are looked at here. `Sessions` checks the rest. */
const envelope = z.looseObject({
  channel: z.never("only a channel itself can start one of its sessions").optional(),
  sender: requests.sender.optional(),
  wait: z.boolean().optional(),
});

/** Passes a request's message to `begin`, and gives the turn. A client that stops waiting leaves the turn running. */
export async function takeMessage<Message extends requests.NewMessage>(
  sessions: Sessions,
  reply: FastifyReply,
  begin: (message: Message) => Promise<requests.StartedTurn>,
): Promise<requests.StartedTurn | undefined> {
  const { wait, sender, ...body } = parseBody(envelope, reply.request.body);
  const { "idempotency-key": idempotencyKey = body.idempotencyKey } = parseBody(messageHeaders, reply.request.headers);
  if (body.idempotencyKey !== undefined && body.idempotencyKey !== idempotencyKey)
    throw invalidField("idempotencyKey", "differs from the Idempotency-Key header");
  const signal = wait ? whenClientLeaves(reply) : undefined;
  // Nothing has verified this sender, so it must not pass for one that a channel has.
  const claimed = sender && { ...sender, authenticator: `claimed:${sender.authenticator}` };
  const turn = await begin({ ...body, idempotencyKey, sender: claimed } as Message);
  if (!signal) return turn;
  try {
    return requests.settledTurn.parse({ ...(await sessions.waitForCompletion(turn, { signal })), ...turn });
  } catch (caught) {
    if (!signal.aborted) throw caught;
    return undefined;
  }
}
