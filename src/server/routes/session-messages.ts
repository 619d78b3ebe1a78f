// What HTTP adds to a message for a session, and what it may not say.
import type { FastifyReply } from "fastify";
import { z } from "zod";
import * as requests from "../../agents/sessions/requests.ts";
import type { Sessions } from "../../agents/sessions/sessions.ts";
import { invalidField } from "../../core/error.ts";
import { parseBody } from "../../core/input/parse.ts";
import type { Sender } from "../../core/session.ts";
import { whenClientLeaves } from "../http/event-stream.ts";

export const messageHeaders = z.object({ "idempotency-key": requests.idempotencyKey.optional() });

/** The fields that are looked at here. `Sessions` checks the rest. */
const envelope = z.looseObject({
  channel: z.never("only a channel itself can start one of its sessions").optional(),
  revision: z.never("only a channel can name one").optional(),
  sender: requests.sender.optional(),
  wait: z.boolean().optional(),
});

/** Nothing has verified a sender that a request names, so it must not pass for one that a channel has. */
export function asClaim(sender: Sender | undefined): Sender | undefined {
  return sender && { ...sender, authenticator: `claimed:${sender.authenticator}` };
}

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
  const turn = await begin({ ...body, idempotencyKey, sender: asClaim(sender) } as Message);
  if (!signal) return turn;
  try {
    return requests.settledTurn.parse({ ...(await sessions.waitForCompletion(turn, { signal })), ...turn });
  } catch (caught) {
    if (!signal.aborted) throw caught;
    return undefined;
  }
}
