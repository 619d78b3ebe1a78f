import { ProxyError } from "../../core/proxy/error.ts";
import type { Failure } from "../cursor/errors.ts";

/** A failed run has only a message, which starts with `[code]` unless Cursor attached words of its own. */
export function readFailure(error: unknown): Failure {
  const ofProxy = ProxyError.within(error);
  if (ofProxy) return { message: ofProxy.message, code: "unavailable" };
  const { message: text, code, status, retryAfterMs }: Partial<Record<string, unknown>> = Object(error);
  const [, prefix, rest] = /^\[([a-z_]+)\] ?(.*)$/s.exec(String(text)) ?? [];
  const message = rest || String(text ?? error);
  const stated = /^HTTP (\d{3})$|^API key exchange failed with status (\d{3})/.exec(message);
  const quotedStatus = stated ? Number(stated[1] ?? stated[2]) : undefined;
  return {
    message,
    code: EXCHANGE_OUTAGE.test(message) ? "unavailable" : (prefix ?? (typeof code === "string" ? code : undefined)),
    status: typeof status === "number" ? status : quotedStatus,
    retryAfterSeconds: typeof retryAfterMs === "number" ? Math.ceil(retryAfterMs / 1000) : undefined,
  };
}

const EXCHANGE_OUTAGE = /^(Server error during|Failed to connect to) API key exchange/;

/** Whether a run that was never heard from certainly did not begin. A reset connection proves nothing. */
export function neverBegan({ message, code, status }: Failure): boolean {
  if (status !== undefined || code === "unauthenticated") return true;
  if (/API key|^Authentication error|ECONNREFUSED|ENOTFOUND|EAI_AGAIN|REFUSED_STREAM/i.test(message)) return true;
  return code === "unavailable" && !/ECONNRESET|EPIPE|ETIMEDOUT|socket hang up|stream closed/i.test(message);
}

/** The SDK remembers a refused key exchange for good, and its list of models for minutes. */
export function isRemembered({ message }: Failure): boolean {
  return /API key|^Cannot use this model/i.test(message) && !EXCHANGE_OUTAGE.test(message);
}
