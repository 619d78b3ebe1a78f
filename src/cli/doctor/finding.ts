import { withTimeout } from "../../core/async/timeout.ts";
import { CaretgateError, type ErrorCode, explainWithoutLog } from "../../core/error.ts";

/**
 * `summary` goes in the table that people paste, so it holds only our own words, numbers, error codes and model ids.
 * Whatever comes from the user's files, a program or Cursor belongs in `remedy`.
 */
export type Outcome =
  | { readonly result: "ok" | "note" | "skipped"; readonly summary: string }
  | { readonly result: "FAILED"; readonly summary: string; readonly remedy: string };

export type Finding = Outcome & { readonly check: string };

export const ok = (summary: string): Outcome => ({ result: "ok", summary });
export const note = (summary: string): Outcome => ({ result: "note", summary });
export const skipped = (summary: string): Outcome => ({ result: "skipped", summary });
export const failed = (summary: string, remedy: string): Outcome => ({ result: "FAILED", summary, remedy });

const DEADLINE_MS = 30_000;

/** Work that throws, or outlasts the deadline, has failed as `summary` says. `advice` follows its error. */
export function attempt(summary: string, advice: string, work: () => Promise<Outcome>): Promise<Outcome> {
  return withTimeout(DEADLINE_MS, work()).catch((caught: unknown) => failed(summary, `${causeOf(caught)}\n${advice}`));
}

export function causeOf(caught: unknown): string {
  if (caught instanceof CaretgateError) return explainWithoutLog(caught);
  return caught instanceof Error ? caught.message : String(caught);
}

export const REPORT_IT = "Try again, or another --model or --backend. If it still fails, report it with the table.";

const NETWORK = "Check your network, HTTPS_PROXY and CURSOR_BACKEND_URL. Where HTTP/2 is blocked, add --http1.";
const ALLOWANCE = "See your plan and usage at https://cursor.com/dashboard, or try later.";
const ADVICE: Partial<Record<ErrorCode, string>> = {
  unavailable: NETWORK,
  timeout: NETWORK,
  rate_limited: ALLOWANCE,
  exhausted: ALLOWANCE,
  forbidden: "Caretgate needs a paid Cursor plan, and a model that the account may use.",
  // These carry their own remedy.
  quota: "",
  unauthenticated: "",
  invalid_request: "",
  model_not_found: "",
};

export function upstreamFailure(what: string, caught: unknown): Outcome {
  const error = CaretgateError.from(caught);
  return failed(`${what} (${error.code})`, `${causeOf(error)}\n${ADVICE[error.code] ?? REPORT_IT}`);
}
