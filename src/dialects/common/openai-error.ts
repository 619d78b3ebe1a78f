import type { ErrorObject } from "openai/resources/shared";
import type { CaretgateError, ErrorCode } from "../../core/error.ts";
import { HTTP_STATUS } from "./status.ts";
import { wording } from "./wording.ts";

/** The codes that OpenAI's clients act on. Other errors keep our own. */
const OPENAI_CODES: Partial<Record<ErrorCode, string>> = {
  unauthenticated: "invalid_api_key",
  overflow: "context_length_exceeded",
  rate_limited: "rate_limit_exceeded",
  exhausted: "rate_limit_exceeded",
  quota: "insufficient_quota",
};

/** The error shape that Chat Completions and Responses share. */
export function openAiError(error: CaretgateError): { status: number; body: { error: ErrorObject } } {
  // These clients retry any 5xx, whatever its headers say.
  const status = HTTP_STATUS[error.code] === 502 && !error.retryable ? 400 : HTTP_STATUS[error.code];
  const code = OPENAI_CODES[error.code] ?? error.code;
  return {
    status,
    body: { error: { message: wording(error), type: typeOf(error, status), code, param: error.field ?? null } },
  };
}

function typeOf({ code }: CaretgateError, status: number): string {
  if (code === "quota") return "insufficient_quota";
  if (status === 401) return "authentication_error";
  if (status === 429) return "rate_limit_error";
  return status < 500 ? "invalid_request_error" : "server_error";
}
