import type { CaretgateError, ErrorCode } from "../../core/error.ts";
import { HTTP_STATUS } from "../common/status.ts";
import { wording } from "../common/wording.ts";

const STATUS_NAMES: Readonly<Record<number, string>> = {
  400: "INVALID_ARGUMENT",
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  409: "ABORTED",
  413: "INVALID_ARGUMENT",
  429: "RESOURCE_EXHAUSTED",
  502: "UNAVAILABLE",
  503: "UNAVAILABLE",
  504: "DEADLINE_EXCEEDED",
};

/** What is added to an error's message for Gemini CLI, which names Google's models for its side requests. */
const SUFFIXES: Readonly<Partial<Record<ErrorCode, string>>> = {
  quota: " (remaining limit: 0)",
  model_not_found: " To serve unknown names, set models.fallback in Caretgate.",
};

export function googleError(error: CaretgateError): { status: number; body: object } {
  const { code, field, retryable, retryAfterSeconds } = error;
  // Gemini CLI retries any 5xx, and any 429 that does not say "limit: 0", whatever the headers say.
  // After a 404 it repeats a side request, such as a search, at once and without end.
  const isFinal = code === "breaker" || code === "model_not_found" || (HTTP_STATUS[code] === 502 && !retryable);
  const status = isFinal ? 400 : HTTP_STATUS[code];
  const message = wording(error) + (SUFFIXES[code] ?? "");
  const details = [
    detail("ErrorInfo", { reason: code.toUpperCase(), domain: "caretgate" }),
    field && detail("BadRequest", { fieldViolations: [{ field, description: message }] }),
    retryable && retryAfterSeconds && detail("RetryInfo", { retryDelay: `${Math.ceil(retryAfterSeconds)}s` }),
  ].filter(Boolean);
  const name = isFinal ? "FAILED_PRECONDITION" : (STATUS_NAMES[status] ?? "INTERNAL");
  return { status, body: { error: { code: status, message, status: name, details } } };
}

function detail(type: string, fields: object): object {
  return { "@type": `type.googleapis.com/google.rpc.${type}`, ...fields };
}
