/** How Cursor turns a request down for the state of its account. The titles are as reported; the details are ours. */
import { Code, ConnectError } from "@connectrpc/connect";
import {
  type ErrorDetails_Reason,
  ErrorDetailsSchema,
  ErrorDetails_Reason as Reason,
} from "../wire/gen/aiserver/v1/error_pb.ts";
import type { FailureDetails } from "./types.ts";

const ACCOUNT_FAULTS = {
  unpaidInvoice: [Reason.RATE_LIMITED, "You have an unpaid invoice.", "Settle it to go on."],
  freePlan: [Reason.RATE_LIMITED_CHANGEABLE, "Named models unavailable.", "Free plans can only use Auto."],
  tooManyComputers: [Reason.CUSTOM_MESSAGE, "Too many computers.", "They were used within 24 hours. Try again later."],
  usageLimit: [Reason.PRO_USAGE_LIMIT, "You've hit your usage limit.", "All 500 requests are spent."],
  freeRequestsLimit: [Reason.FREE_USAGE_LIMIT, "You've hit your free requests limit.", "Upgrade for more."],
  unsupportedRegion: [Reason.UNSUPPORTED_REGION, "Model not available.", "It is not supported in your region."],
} as const;

export type AccountFault = keyof typeof ACCOUNT_FAULTS;

/** What the account may do. */
export interface Standing {
  readonly accountFault: AccountFault | undefined;
  readonly allowsSystemPrompt: boolean;
}

export function detailedError(code: Code, message: string, details?: FailureDetails): ConnectError {
  const attached = details && {
    desc: ErrorDetailsSchema,
    value: {
      error: details.error as ErrorDetails_Reason,
      details: { title: details.title, detail: details.detail, isRetryable: details.retryable },
    },
  };
  return new ConnectError(message, code, undefined, attached && [attached]);
}

export function staleToken(): ConnectError {
  return detailedError(Code.Unauthenticated, "Error", {
    error: Reason.NOT_LOGGED_IN,
    title: "Authentication error",
    detail: "If you are logged in, try logging out and back in.",
    retryable: false,
  });
}

/** Throws the error for a run that the account may not make. */
export function checkStanding(
  { accountFault, allowsSystemPrompt }: Standing,
  modelId: string,
  systemPrompt: string | undefined,
): void {
  if (accountFault && !(accountFault === "freePlan" && modelId === "default")) {
    const [error, title, detail] = ACCOUNT_FAULTS[accountFault];
    throw detailedError(Code.ResourceExhausted, "Error", { error, title, detail, retryable: false });
  }
  if (systemPrompt !== undefined && !allowsSystemPrompt) {
    throw new ConnectError(
      "Custom system prompt is not enabled for this account. Contact Cursor support to request access.",
      Code.InvalidArgument,
    );
  }
}
