import type { CaretgateError } from "../../core/error.ts";

/** opencode retries any failure whose text holds one of these, even inside a longer number, whatever its status. */
const STATUS_LOOKALIKE = /4(?=29)|5(?=0[0234]|24)/g;
const WORD_JOINER = "\u2060";

/**
 * An error's message for a client. In a breaker's, numbers that look like an HTTP status are split by an invisible
 * character, so that opencode does not retry a runaway.
 */
export function wording({ code, message }: CaretgateError): string {
  return code === "breaker" ? message.replace(STATUS_LOOKALIKE, `$&${WORD_JOINER}`) : message;
}
