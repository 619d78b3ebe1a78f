import type { CaretgateError, ErrorCode } from "../../core/error.ts";

/**
 * opencode retries any failure whose text holds a passing status, even inside a longer number, or one of these phrases.
 * This matches their first character.
 */
const SOUNDS_PASSING =
  /4(?=29)|5(?=0[0234]|24)|r(?=ate.limit|esource.exhausted|etry your)|t(?=ry (again|your)|oo many requests|erminated)|s(?=ervice.unavailable|erver.error)|i(?=nternal.error)|o(?=verloaded)/gi;
/** Errors whose words or figures are Cursor's or a runaway's. */
const DEFUSED: readonly ErrorCode[] = ["breaker", "quota", "forbidden", "upstream"];
const WORD_JOINER = "\u2060";

/** An error's message for a client. In a final one, an invisible character splits what would make opencode retry. */
export function wording({ code, message, retryable }: CaretgateError): string {
  return !retryable && DEFUSED.includes(code) ? message.replace(SOUNDS_PASSING, `$&${WORD_JOINER}`) : message;
}
