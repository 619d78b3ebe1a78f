import { Code, ConnectError } from "@connectrpc/connect";
import { codeToString } from "@connectrpc/connect/protocol-connect";
import type { ErrorCode } from "../../core/error.ts";
import { ProxyError } from "../../core/proxy/error.ts";
import { ErrorDetailsSchema, ErrorDetails_Reason as Reason } from "../../wire/gen/aiserver/v1/error_pb.ts";
import type { Failure } from "../cursor/errors.ts";

const BY_REASON: ReadonlyMap<Reason | undefined, ErrorCode> = new Map([
  [Reason.BAD_API_KEY, "unauthenticated"],
  [Reason.BAD_USER_API_KEY, "unauthenticated"],
  [Reason.NOT_LOGGED_IN, "unauthenticated"],
  [Reason.TOKEN_MISSING, "unauthenticated"],
  [Reason.TOKEN_EXPIRED, "unauthenticated"],
  [Reason.BAD_MODEL, "model_not_found"],
  [Reason.FREE_RATE_LIMIT, "rate_limited"],
  [Reason.PRO_RATE_LIMIT, "rate_limited"],
  [Reason.GENERIC_RATE_LIMIT, "rate_limited"],
  [Reason.RATE_LIMITED, "rate_limited"],
  [Reason.RATE_LIMITED_CHANGEABLE, "rate_limited"],
  [Reason.FREE_USAGE_LIMIT, "quota"],
  [Reason.PRO_USAGE_LIMIT, "quota"],
  [Reason.CONVERSATION_TOO_LONG, "overflow"],
  [Reason.IMAGE_TOO_LARGE, "invalid_request"],
  [Reason.OUTDATED_CLIENT, "forbidden"],
  [Reason.MODEL_BLOCKED, "forbidden"],
  [Reason.MAX_MODE_REQUIRED, "forbidden"],
  [Reason.UNSUPPORTED_REGION, "forbidden"],
  [Reason.PROVIDER_ERROR, "upstream"],
  [Reason.INTERNAL, "upstream"],
]);

/** Carries a failure of the network or of Cursor, as opposed to a bug of ours. */
export class Fault extends Error {
  override readonly name = "Fault";
  readonly failure: Failure;
  /** The request was never written, or was turned away whole. */
  readonly unsent: boolean;

  constructor(failure: Failure, unsent: boolean) {
    super(failure.message);
    this.failure = failure;
    this.unsent = unsent;
  }
}

export function connectionFault(cause: unknown, unsent: boolean): Fault {
  const { rawMessage, message, cause: inner }: Partial<ConnectError> = ProxyError.within(cause) ?? Object(cause);
  const detail: unknown = Object(inner).code;
  const words = rawMessage ?? message ?? String(cause);
  const whole = typeof detail === "string" && !words.includes(detail) ? `${words} (${detail})` : words;
  return new Fault({ message: whole.trim(), kind: "unavailable" }, unsent);
}

export function garbageFault(what: string): Fault {
  return new Fault({ message: `${what} that Caretgate cannot read`, kind: "upstream" }, false);
}

/** For a reply whose status is not 200. */
export function httpFault(status: number, retryAfter: unknown, body: string): Fault {
  const message = /<(!doctype|html)/i.test(body) ? body : `HTTP ${status} ${body}`.trim();
  return new Fault({ message, status, retryAfterSeconds: secondsOf(retryAfter) }, true);
}

/** For an error in Connect's own form. Only a refused token says for sure that the request was not taken up. */
export function connectFault(caught: unknown): Fault {
  const error = ConnectError.from(caught);
  if (error.cause !== undefined) return connectionFault(error, error.code === Code.Unavailable);
  const [attached] = error.findDetails(ErrorDetailsSchema);
  const { title = "", detail = "", isRetryable } = attached?.details ?? {};
  const words = `${title} ${detail}`.trim() || error.rawMessage || codeToString(error.code);
  const failure: Failure = {
    message:
      attached?.error === Reason.OUTDATED_CLIENT
        ? `${words} (Cursor does not accept Caretgate as a client. Use "--backend sdk".)`
        : words,
    code: codeToString(error.code),
    kind: BY_REASON.get(attached?.error),
    retryable: isRetryable,
    retryAfterSeconds: secondsOf(error.metadata.get("retry-after")),
  };
  return new Fault(failure, error.code === Code.Unauthenticated);
}

export function isStaleToken({ failure: { kind, code, status } }: Fault): boolean {
  return (kind ?? code) === "unauthenticated" || status === 401;
}

function secondsOf(retryAfter: unknown): number | undefined {
  return Number(retryAfter) > 0 ? Math.ceil(Number(retryAfter)) : undefined;
}
