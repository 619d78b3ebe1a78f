import type { CaretgateError } from "../../core/error.ts";

/** opencode retries any failure whose text holds one of these, even inside a longer number, whatever its status. */
const STATUS_LOOKALIKE = /4(?=29)|5(?=0[0234]|24)/g;
const WORD_JOINER = "\u2060";

/** The message for a client. Retrying a runaway would be costly, so its figures are split by an invisible character. */
export function wording({ code, message }: CaretgateError): string {
  return code === "breaker" ? message.replace(STATUS_LOOKALIKE, `$&${WORD_JOINER}`) : message;
}
