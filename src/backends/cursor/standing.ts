/** Failures that come from the state of the account. They last until someone acts, so each says what to do. */
import type { ErrorCode } from "../../core/error.ts";

interface Standing {
  readonly words: RegExp;
  readonly code: Extract<ErrorCode, "quota" | "forbidden">;
  readonly remedy: string;
}

export const NO_CUSTOM_SYSTEM_PROMPT = /custom system prompt is not enabled/i;

const DASHBOARD = "https://cursor.com/dashboard";
const UPGRADE = `A paid Cursor plan is needed: upgrade at ${DASHBOARD}.`;
export const QUOTA_REMEDY = `See your plan and usage at ${DASHBOARD}.`;

/** The first match wins. */
const STANDINGS: readonly Standing[] = [
  { words: /unpaid invoice/i, code: "quota", remedy: `Pay it at ${DASHBOARD}.` },
  { words: /plan_required/, code: "forbidden", remedy: UPGRADE },
  { words: /named models unavailable|free requests limit/i, code: "quota", remedy: UPGRADE },
  { words: /too many computers/i, code: "quota", remedy: "Wait a day, and use this account on fewer computers." },
  {
    words: /(usage|spend(ing)?|monthly) limit|out of (usage|credits)/i,
    code: "quota",
    remedy: `Choose another model, wait for the allowance to renew, or raise the limit at ${DASHBOARD}.`,
  },
  { words: /(not |un)(supported|available) in your region/i, code: "forbidden", remedy: "Choose another model." },
  { words: NO_CUSTOM_SYSTEM_PROMPT, code: "forbidden", remedy: "Turn customSystemPrompt off." },
];

/** Only the words tell these apart: Cursor sends most of them with the code and the reason of a rate limit. */
export function standingIn(text: string): Standing | undefined {
  return STANDINGS.find(({ words }) => words.test(text));
}
