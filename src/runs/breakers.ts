import { isDeepStrictEqual } from "node:util";
import type { Breakers } from "../accounts/account.ts";
import { CaretgateError } from "../core/error.ts";
import type { Message } from "../core/transcript.ts";
import type { Ledger } from "../store/ledger.ts";

/** Codex heads each result with lines that differ every time. */
const PER_CALL_LINES = /^(Chunk ID|Wall time)\b.*/gm;

/** Throws if the request is part of a runaway. */
export async function checkBreakers(
  breakers: Breakers,
  ledger: Ledger,
  owner: string,
  messages: readonly Message[],
): Promise<void> {
  const { repeatedCalls } = breakers;
  // These messages hold no figures, because some clients retry any error whose text has 429 or 500 in it.
  if (repeatedCalls > 0 && endsInRepeats(messages, repeatedCalls)) {
    throw new CaretgateError(
      "breaker",
      "Stopped a loop: the model keeps making the same call and getting the same result. " +
        "Send a new message to go on, or raise Caretgate's breakers.repeatedCalls.",
    );
  }
  await checkBudget(breakers, ledger, owner);
}

export async function checkBudget({ dailyTokens }: Breakers, ledger: Ledger, owner: string): Promise<void> {
  if (dailyTokens > 0 && (await ledger.tokensSince(owner, new Date().setHours(0, 0, 0, 0))) >= dailyTokens) {
    throw new CaretgateError(
      "breaker",
      "Today's token budget is spent. It starts afresh at midnight, or raise Caretgate's breakers.dailyTokens.",
    );
  }
}

/** Whether the last `count` steps made the same calls and got the same results. Messages beside them count as results. */
function endsInRepeats(messages: readonly Message[], count: number): boolean {
  let latest: unknown;
  let results: unknown[] = [];
  let repeats = 0;
  for (const message of messages.toReversed()) {
    if (message.role === "tool" || message.role === "user")
      results.push(
        message.content.map((part) => (part.type === "text" ? part.text.replace(PER_CALL_LINES, "") : part)),
      );
    if (message.role !== "assistant") continue;

    const step = [message.calls.map(({ name, input }) => [name, input]), results];
    latest ??= step;
    if (message.calls.length === 0 || !isDeepStrictEqual(step, latest)) return false;
    if (++repeats === count) return true;
    results = [];
  }
  return false;
}
