import type { ErrorObject, ErrorResponse } from "@anthropic-ai/sdk/resources/shared";
import type { CaretgateError } from "../../core/error.ts";
import { HTTP_STATUS } from "../common/status.ts";
import { wording } from "../common/wording.ts";

/** Anthropic documents `request_too_large`, and its library's types leave it out. */
type ErrorType = ErrorObject["type"] | "request_too_large";
type ErrorBody = Omit<ErrorResponse, "error"> & { readonly error: Omit<ErrorObject, "type"> & { type: ErrorType } };

const TYPES: Readonly<Record<number, ErrorType>> = {
  400: "invalid_request_error",
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  503: "overloaded_error",
  504: "timeout_error",
};

export function anthropicError(error: CaretgateError, requestId: string): { status: number; body: ErrorBody } {
  const { code } = error;
  // Claude Code answers a 400 by trying again with fewer features, and stops at a 403.
  const status = code === "breaker" ? 403 : HTTP_STATUS[code];
  const type = code === "quota" ? "billing_error" : (TYPES[status] ?? "api_error");
  return { status, body: { type: "error", error: { type, message: wording(error) }, request_id: requestId } };
}
