import type { ErrorCode } from "../../core/error.ts";

export const HTTP_STATUS: Readonly<Record<ErrorCode, number>> = {
  invalid_request: 400,
  too_large: 413,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  model_not_found: 404,
  conflict: 409,
  overflow: 400,
  rate_limited: 429,
  exhausted: 429,
  quota: 429,
  breaker: 400,
  busy: 503,
  unavailable: 503,
  timeout: 504,
  conversation_lost: 502,
  invalid_output: 502,
  upstream: 502,
  internal: 500,
};
