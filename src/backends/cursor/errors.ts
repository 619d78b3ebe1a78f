import { commandLine } from "../../core/advice.ts";
import { CaretgateError, type ErrorCode, OVERFLOW_WORDING } from "../../core/error.ts";
import { ProxyError } from "../../core/proxy/error.ts";
import { QUOTA_REMEDY, standingIn } from "./standing.ts";

/** A failure as Cursor reports it. Some routes give only words. */
export interface Failure {
  readonly message: string;
  /** A Connect code, such as `resource_exhausted`. */
  readonly code?: string | undefined;
  /** The HTTP status, if the request itself was turned away. */
  readonly status?: number | undefined;
  readonly retryAfterSeconds?: number | undefined;
  /** What it is, if something better than its words says so. */
  readonly kind?: ErrorCode | undefined;
  /** Cursor's own word on whether to try again. */
  readonly retryable?: boolean | undefined;
}

const MAX_QUOTED_LENGTH = 600;

/** The first match wins. Words beat codes, because Cursor uses `resource_exhausted` for the first three alike. */
const BY_WORDS: readonly (readonly [RegExp, ErrorCode])[] = [
  [/rate.?limit|too many requests/i, "rate_limited"],
  [/quota/i, "quota"],
  [
    /(conversation|prompt|context|input|message)( is| was)? too (long|large)|(exceed\w*|maximum) .{0,30}context (length|window)|context (length|window|limit) .{0,20}exceeded/i,
    "overflow",
  ],
  [
    /(invalid|bad|expired|revoked) (user )?api.?key|api.?key (is |has |was )?(invalid|expired|revoked)|not (logged|signed) in|^authentication error|(access|auth\w*) token (has |is )?(expired|not found)/i,
    "unauthenticated",
  ],
  [/cannot use this model|model not found|(unknown|invalid|bad) model|model name is not valid/i, "model_not_found"],
];

const BY_STATUS: Readonly<Record<number, ErrorCode>> = {
  401: "unauthenticated",
  403: "forbidden",
  429: "rate_limited",
};

const BY_CODE: ReadonlyMap<string | undefined, ErrorCode> = new Map([
  ["unauthenticated", "unauthenticated"],
  ["permission_denied", "forbidden"],
  ["resource_exhausted", "exhausted"],
  ["deadline_exceeded", "timeout"],
  ["unavailable", "unavailable"],
  ["aborted", "unavailable"],
  ["canceled", "unavailable"],
]);

/** What a passing failure is instead, when Cursor says not to try again. */
const IF_FINAL: Partial<Record<ErrorCode, ErrorCode>> = {
  rate_limited: "quota",
  exhausted: "quota",
  unavailable: "upstream",
  timeout: "upstream",
};

const BROKEN_CONNECTION =
  /ECONN|EPIPE|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|NGHTTP2|socket hang up|premature close|stream (closed|ended)|missing EndStream|connection (failed|stalled|closed)|fetch failed|network request failed/i;
const LASTING_CODES = ["invalid_argument", "not_found", "failed_precondition", "unimplemented", "out_of_range"];
const LASTING_WORDS = /outdated|no longer supported|region|blocked|max mode|not (enabled|allowed|supported)|too large/i;

/** `secret` is the account's key, in case Cursor quotes it back. */
export function cursorError(failure: Failure, secret: string): CaretgateError {
  const ofProxy = ProxyError.within(failure);
  if (ofProxy) return ofProxy;
  const { message, code, status, retryAfterSeconds, retryable } = failure;
  const words = /<(!doctype|html)/i.test(message)
    ? `an error page${status === undefined ? "" : ` (HTTP ${status})`}`
    : message.replaceAll(secret, "[key]").slice(0, MAX_QUOTED_LENGTH);
  const standing = isOutage(failure) ? undefined : standingIn(`${code} ${message}`);
  if (standing) return withRemedy(standing.code, words, standing.remedy);
  const usual = failure.kind ?? classify(failure);
  const kind = (retryable === false && IF_FINAL[usual]) || usual;
  switch (kind) {
    case "quota":
      return withRemedy(kind, words, QUOTA_REMEDY);
    case "unauthenticated":
      return new CaretgateError(
        kind,
        `Cursor refused your Cursor API key (${words}). Set CURSOR_API_KEY to a valid key, or unset it and run "${commandLine("login")}". A member of a team enters a new one in the console instead.`,
      );
    case "overflow":
      return new CaretgateError(kind, `${OVERFLOW_WORDING}: ${words}`);
    case "unavailable":
      return new CaretgateError(kind, `The connection to Cursor failed: ${words}`, { retryAfterSeconds, retryable });
    case "upstream": {
      const lasting = LASTING_CODES.includes(code ?? "") || LASTING_WORDS.test(message) || (status ?? 500) < 500;
      return new CaretgateError(kind, `Cursor reported: ${words}`, { retryable: retryable ?? !lasting });
    }
    default:
      return new CaretgateError(kind, `Cursor reported: ${words}`, { retryAfterSeconds });
  }
}

/** Whether a resumed run that failed before any output was refused for its conversation, and not for its request. */
export function losesConversation(
  error: CaretgateError,
  { code, message, kind }: Failure,
  lacksBlobs = false,
): boolean {
  // A conversation may belong to the account whose key was in use before.
  if (error.code === "forbidden") return code === "permission_denied" && !kind && !standingIn(message);
  const isUnknown =
    code === "not_found" || code === "invalid_argument" || /\bblobs?\b|conversation (data|not found)/i.test(message);
  return error.code === "upstream" && (isUnknown || lacksBlobs);
}

function withRemedy(code: ErrorCode, words: string, remedy: string): CaretgateError {
  return new CaretgateError(code, `Cursor reported: ${words}${/[.!?]$/.test(words) ? "" : "."} ${remedy}`);
}

/** Whether the words are a server's or a proxy's, and so say nothing of the request. */
function isOutage({ status = 0 }: Failure): boolean {
  return status >= 500 || status === 408;
}

function classify(failure: Failure): ErrorCode {
  if (isOutage(failure)) return "unavailable";
  const { message, code, status = 0 } = failure;
  return (
    BY_WORDS.find(([words]) => words.test(message))?.[1] ??
    BY_STATUS[status] ??
    BY_CODE.get(code) ??
    (BROKEN_CONNECTION.test(message) ? "unavailable" : "upstream")
  );
}
