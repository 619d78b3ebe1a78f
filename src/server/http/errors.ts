import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";
import type { Dialect } from "../../core/dialect.ts";
import { CaretgateError } from "../../core/error.ts";
import { pathOf } from "../api-request.ts";

const MIB = 1024 * 1024;
/** Codex retries a 429 only if it is told when. */
const DEFAULT_RETRY_AFTER_SECONDS = 10;

/** Normalises what a route threw, and logs it. Messages can quote a prompt, so only a bug's stack is logged. */
export function reportError(request: FastifyRequest, caught: unknown): CaretgateError {
  const error = fromFastify(request, caught) ?? CaretgateError.from(caught);
  if (error.code === "internal") request.log.error({ err: error.cause ?? error }, "unexpected failure");
  else request.log.warn({ code: error.code, field: error.field }, "request failed");
  return error;
}

export function sendError(reply: FastifyReply, dialect: Pick<Dialect, "error">, error: CaretgateError): FastifyReply {
  const { status, headers, body } = errorResponse(reply.request, dialect, error);
  // Hanging up on a client that is still sending would show it a broken pipe, and it would send the body again.
  if (error.code === "too_large" || error.code === "rate_limited") reply.removeHeader("connection");
  return reply.code(status).headers(headers).send(body);
}

export function errorResponse(
  request: FastifyRequest,
  dialect: Pick<Dialect, "error">,
  error: CaretgateError,
): { status: number; headers: Record<string, string>; body: object } {
  const { status, body } = dialect.error(error, request.id);
  const retryAfter = error.retryAfterSeconds ?? (status === 429 ? DEFAULT_RETRY_AFTER_SECONDS : undefined);
  const headers: Record<string, string> = {};
  if (!error.retryable) headers["x-should-retry"] = "false";
  else if (retryAfter !== undefined) headers["retry-after"] = String(Math.ceil(retryAfter));
  return { status: statusFor(request.headers["user-agent"] ?? "", error) ?? status, headers, body };
}

/** The status that makes one client stop and show the remedy, where the usual one does not. */
function statusFor(client: string, { code }: CaretgateError): number | undefined {
  // opencode retries every 429, whatever it says.
  if (code === "quota" && client.includes("opencode")) return 402;
  // Codex retries a 403, and shows words of its own for a 429.
  if ((code === "quota" || code === "forbidden") && /^codex/i.test(client)) return 400;
  return undefined;
}

function fromFastify(request: FastifyRequest, caught: unknown): CaretgateError | undefined {
  // Fastify gives a status of its own to whatever a body's stream fails with.
  if (caught instanceof CaretgateError) return undefined;
  const { statusCode = 500, message } = (caught ?? {}) as FastifyError;
  if (statusCode === 413) {
    const bytes = request.routeOptions.bodyLimit;
    return new CaretgateError(
      "too_large",
      `The body is larger than ${bytes < MIB ? `${bytes} bytes` : `${bytes / MIB} MiB`}.`,
    );
  }
  if (statusCode >= 500) return undefined;
  // Fastify quotes a malformed URL whole, and its query may hold a key.
  return new CaretgateError("invalid_request", message.split(request.url).join(pathOf(request.url)));
}
