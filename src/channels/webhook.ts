// A channel for any program, signed both ways as the Standard Webhooks specification says.
import { z } from "zod";
import type { Channel, ReplyHandler } from "../agents/definitions/define-channel.ts";
import { parseJson } from "../core/input/json.ts";
import { parseBody } from "../core/input/parse.ts";
import type { JsonObject } from "../core/transcript.ts";
import { fields } from "../files/mistakes.ts";
import { badSignature, call, retryAfter, ServiceError } from "./http.ts";
import { configured, httpUrl, secret } from "./options.ts";

export interface WebhookOptions {
  /** Base64, with or without `whsec_` before it. */
  readonly secret: string | undefined;
  /** Is sent each `turn.settled`, `question.asked` and `approval.requested`. */
  readonly replyUrl?: string | undefined;
}

const OPTIONS = fields({
  secret: secret.refine(
    (text) =>
      z
        .base64()
        .min(4)
        .safeParse(text.replace(/^whsec_/, "")).success,
    'must be base64. "openssl rand -base64 32" makes one.',
  ),
  replyUrl: httpUrl.optional(),
});

const BODY = z.strictObject({
  message: z.string().refine((text) => text.trim() !== "", "must not be empty"),
  key: z.string().optional(),
  metadata: z.record(z.string(), z.unknown()).optional(),
});

const SERVICE = "The replyUrl";
const GONE = 410;

export function webhookChannel(options: WebhookOptions): Channel {
  return configured(OPTIONS, options, ["secret"], ({ secret, replyUrl }) => {
    const signer = async () => new (await import("standardwebhooks")).Webhook(secret);

    const post: ReplyHandler<unknown> = async (event, { sessionId, turnId, key, metadata, signal }) => {
      const data = { ...event, sessionId, key, metadata };
      const body = JSON.stringify({ type: event.type, timestamp: new Date(event.at).toISOString(), data });
      const [id, now] = [`${turnId}_${event.seq}`, new Date()];
      const headers = {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
        "webhook-signature": (await signer()).sign(id, now, body),
      };
      const response = await call(SERVICE, replyUrl ?? "", {
        method: "POST",
        headers,
        body,
        redirect: "manual",
        signal,
      });
      await response.body?.cancel();
      if (!response.ok)
        throw new ServiceError(SERVICE, response.status, response.status !== GONE, retryAfter(response));
    };

    return {
      async receive(request, inbox) {
        const [bytes, webhook] = [Buffer.from(await request.arrayBuffer()), await signer()];
        try {
          webhook.verify(bytes, Object.fromEntries(request.headers), { jsonParse: false });
        } catch {
          throw badSignature();
        }
        const { message, key, metadata } = parseBody(BODY, parseJson(new TextDecoder().decode(bytes)));
        const started = await inbox.send({
          id: request.headers.get("webhook-id") ?? "",
          key,
          sender: { id: "webhook", type: "service" },
          text: message,
          metadata: metadata as JsonObject | undefined,
        });
        return Response.json(started, { status: 202 });
      },
      on: replyUrl ? { "turn.settled": post, "question.asked": post, "approval.requested": post } : undefined,
    };
  });
}
