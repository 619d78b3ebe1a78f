// What the reader can do about a failure. The ledger keeps only an error's code, since its message can quote a prompt.
import type { Budget } from "../../accounts/budget.ts";
import type { Person } from "../../accounts/person.ts";
import { commandLine } from "../../core/advice.ts";
import type { CaretgateError, ErrorCode } from "../../core/error.ts";
import { OWNER } from "../../core/ids.ts";
import type { LedgerEntry } from "../../core/ledger.ts";
import type { BudgetState } from "./budgets.ts";

/** One for everyone, or one for the owner, who has the gateway's machine and settings, and one for the others. */
type Remedy = string | { readonly owner: string; readonly others: string };

const SEE_CLIENT = "The client was given the full message.";

const REMEDIES: Readonly<Record<ErrorCode, Remedy>> = {
  invalid_request: `Something in the request could not be used. ${SEE_CLIENT}`,
  too_large: "The request was past a size limit. Send less at once.",
  unauthenticated: {
    owner: "Cursor refused the account's key. Set a valid one, or run caretgate login.",
    others: "Cursor refused your Cursor key. Enter a valid one on the Overview.",
  },
  forbidden: {
    owner: `A policy, your model list or Cursor does not allow this. ${SEE_CLIENT}`,
    others: `A policy, your model list or Cursor does not allow this, or you had no Cursor key yet. ${SEE_CLIENT}`,
  },
  not_found: "The request named something that is not stored, or no longer is.",
  model_not_found: {
    owner: "Choose a model from caretgate models, or configure an alias or a fallback.",
    others: "Choose one of the models that the Overview lists.",
  },
  conflict: `The session was not in a state that allows this. ${SEE_CLIENT}`,
  overflow: "The conversation no longer fits. Compact it, or start a new one.",
  rate_limited: "Too many requests in a short time. Most clients wait and try again by themselves.",
  exhausted: "Cursor refused without saying why. Wait a little, or try another model.",
  quota: "The Cursor account's allowance is spent. Raise it in Cursor's dashboard, or wait for it to renew.",
  breaker: `A budget that has since been reset or changed stopped it, or it was stopped as a loop or at a turn's limit. ${SEE_CLIENT}`,
  busy: {
    owner: "Every run was in use, or the gateway was stopping. Try again, or raise maxOpenRuns.",
    others: "Every run was in use, or the gateway was stopping. Try again.",
  },
  unavailable: {
    owner: "The connection to Cursor failed. Run caretgate doctor; if the network blocks HTTP/2, use --http1.",
    others: "The gateway's connection to Cursor failed. Try again, and tell the gateway's owner if it goes on.",
  },
  timeout: {
    owner: "Cursor made no progress. Try again, or raise stallTimeout for a model that thinks in silence.",
    others: "Cursor made no progress. Try again, or try another model.",
  },
  conversation_lost: "Cursor dropped the conversation in mid-reply. Send the request again.",
  invalid_output: "The model twice ignored the required tool or format. Simplify the schema, or try another model.",
  upstream: `Cursor reported a failure of its own. ${SEE_CLIENT}`,
  internal: {
    owner: "This is a bug in Caretgate. The log has the details under this request's id.",
    others: "This is a bug in Caretgate. Tell the gateway's owner, whose log has the details.",
  },
};

/** Gives nothing for an entry that did not fail. `budgets` are the reader's, as they stand now. */
export function remedyFor(
  entry: LedgerEntry,
  reader: Person,
  budgets: readonly BudgetState[] = [],
): string | undefined {
  if (entry.outcome === "forbidden" && reader.name !== OWNER && !reader.cursorKey)
    return "You have no Cursor key here. Enter your own on the Overview.";
  if (entry.outcome === "rate_limited" && entry.way === null) {
    const whose = entry.key_name ? `the key "${entry.key_name}" or you` : "you";
    return `The gateway refused it, not Cursor: it was more than ${whose} may send at once or in a minute.`;
  }
  return (
    (entry.outcome === "breaker" && budgetRemedy(entry, reader, budgets)) ||
    remedyOf(entry.outcome as ErrorCode, reader)
  );
}

/** Why the models cannot be listed. A backend words its advice for the owner. */
export function accountProblem({ code, message }: CaretgateError, reader: Person): string | undefined {
  const suitsAnyone = code === "forbidden" || typeof REMEDIES[code] === "string";
  return reader.name === OWNER || suitsAnyone ? message : remedyOf(code, reader);
}

export function howToRaise({ spender, remedy }: Budget, reader: Person): string {
  if (reader.name === OWNER) return `To raise it, ${remedy}.`;
  return spender.key_name ? "To raise it, remove the key and make it again." : "The gateway's owner can raise it.";
}

function remedyOf(code: ErrorCode, reader: Person): string | undefined {
  const remedy: Remedy | undefined = REMEDIES[code];
  if (typeof remedy !== "object") return remedy;
  if (reader.name !== OWNER) return remedy.others;
  return remedy.owner.replace(/caretgate (\w+)/, (_, command: string) => commandLine(command));
}

/** Names the budget that would stop the same request now, if one would. */
function budgetRemedy(entry: LedgerEntry, reader: Person, budgets: readonly BudgetState[]): string | undefined {
  const applying = budgets.filter(({ spender }) =>
    Object.entries(spender).every(([field, value]) => entry[field as keyof typeof spender] === value),
  );
  const inDollars = applying.find(({ unit }) => unit === "dollars");
  if (inDollars && entry.cost_source === null && entry.way === null)
    return `No price is known for ${entry.model}, so the ${inDollars.name} could not count it. Choose another model.`;
  const spent = applying.find(({ spent, limit, start }) => spent >= limit && entry.at >= start);
  if (!spent) return undefined;
  return `The ${spent.name} is spent until the end of the ${spent.period}. ${howToRaise(spent, reader)}`;
}
