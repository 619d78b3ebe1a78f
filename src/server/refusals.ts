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
    /** Whose runs the route starts. Its requests belong in the ledger even when they are refused. */
    startsRuns?: "model" | "agent";
  }
}

/** Records a request that was turned away before it reached the gateway. One without a valid key is nobody's. */
export async function recordRefusal(
  { runs }: ServerOptions,
  request: FastifyRequest,
  { code }: CaretgateError,
  startsRuns: "model" | "agent",
): Promise<void> {
  if (!request.person || request.hasEntry) return;
  const recorder = new UsageRecorder(runs.sinks, callerOf(request));
  // In a call of an agent's tool, `model` is only an argument.
  if (startsRuns === "model") recorder.askedModel = Object(request.params).model ?? Object(request.body).model;
  await recorder.close(code);
}
