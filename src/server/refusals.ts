import type { FastifyRequest } from "fastify";
import type { CaretgateError } from "../core/error.ts";
import { UsageRecorder } from "../runs/usage-recorder.ts";
import { callerOf } from "./http/caller.ts";
import type { ServerOptions } from "./options.ts";

declare module "fastify" {
  interface FastifyRequest {
    /** Set once the gateway has the request, and so will record it. */
    hasEntry?: boolean;
  }
  interface FastifyContextConfig {
    /** Whether the route's requests are for a model, and so belong in the ledger even when they are refused. */
    startsRuns?: boolean;
  }
}

/** Records a request that was turned away before it reached the gateway. One without a valid key is nobody's. */
export async function recordRefusal(
  { runs }: ServerOptions,
  request: FastifyRequest,
  { code }: CaretgateError,
): Promise<void> {
  if (!request.person || request.hasEntry) return;
  const recorder = new UsageRecorder(runs.sinks, callerOf(request));
  recorder.askedModel = Object(request.params).model ?? Object(request.body).model;
  await recorder.close(code);
}
