// What the console's routes answer. The browser application imports these types.

import type { NamedKey } from "../../accounts/person.ts";
import type { CostTotals, DailyUsage, LedgerEntry, UsageRow, UsageTotals } from "../../core/ledger.ts";
import type { SessionEvent } from "../../core/session.ts";

export interface SignedIn {
  readonly token: string;
}

export interface Status {
  readonly user: { readonly name: string; readonly role: "admin" | "member"; readonly isOwner: boolean };
  readonly version: string;
  readonly backend: string;
  readonly demo: boolean;
  /** What the owner must add to a command for it to find this gateway's data folder. */
  readonly commandFlags: string;
  readonly account: {
    /** Why Cursor's models cannot be listed, if they cannot. `models` is then empty. */
    readonly problem?: string | undefined;
    /** Whether Cursor has yet to send them. `models` is then empty too. */
    readonly isWaiting: boolean;
    /** How this person's last request to Cursor ended, and when. It has a remedy if it failed. */
    readonly last?: { readonly at: number; readonly outcome: string; readonly remedy?: string | undefined } | undefined;
  };
  /** A model that this person's allowances and budgets let them use. */
  readonly suggestedModel: string;
  readonly models: readonly { readonly id: string; readonly displayName: string; readonly contextWindow: number }[];
  /** This person's, on the node that answered. Parked runs are among the open ones. */
  readonly runs: { readonly open: number; readonly parked: number };
  readonly hostsAgents: boolean;
  /** The owner's key comes from the environment, and cannot be set here. */
  readonly cursorKey: { readonly canSet: boolean; readonly isSet: boolean };
}

export interface UsageReport {
  readonly days: readonly DailyUsage[];
}

export type Breakdown = "day" | "model" | "key" | "agent" | "user";

/** The sums that `caretgate usage` gives for the same period and people. */
export interface Report {
  readonly since: number;
  /** The gateway's, in which days begin and end. */
  readonly timeZone: string;
  /** Every date of the period. The first is only part of a day. */
  readonly dates: readonly string[];
  readonly total: UsageTotals;
  readonly daily: readonly DailyUsage[];
  readonly by: { readonly [By in Breakdown]: readonly UsageRow<By>[] };
  readonly rebuilds: readonly (UsageRow<"reason"> & { readonly explanation?: string | undefined })[];
}

export interface BudgetRow {
  /** Such as `daily budget of the key "codex"`. */
  readonly name: string;
  readonly unit: "tokens" | "dollars";
  readonly limit: number;
  readonly spent: number;
  readonly resetsAt: number;
  readonly remedy: string;
}

export interface BudgetList {
  readonly budgets: readonly BudgetRow[];
}

export interface KeyRow extends NamedKey {
  readonly today: Pick<CostTotals, "cost" | "unpricedTokens">;
  readonly thisMonth: KeyRow["today"];
}

export interface KeyList {
  readonly keys: readonly KeyRow[];
}

export interface AddedKey {
  readonly name: string;
  /** Only its hash is kept, so it is given only this once. */
  readonly key: string;
}

/** Every value that the ledger has for each filter. */
export type FilterValues = Readonly<Record<"client" | "model" | "outcome" | "key" | "agent", readonly string[]>>;

export type RequestRow = Omit<LedgerEntry, "owner"> & {
  /** Why it was rebuilt, in words. */
  readonly explanation?: string | undefined;
  /** Present if it failed: what to do about that. */
  readonly remedy?: string | undefined;
};

export interface RequestList {
  /** Newest first. For the next page, pass the last one's `at` and `id` as `before=AT.ID`. */
  readonly requests: readonly RequestRow[];
}

/** How an approval or a question ended. It has no event while that is still open. */
export interface Closing {
  readonly event?: Extract<SessionEvent, { type: "approval.resolved" | "question.answered" }>;
}

export interface FileBefore {
  /** Null if there is no such file, or it is too large, not text or not this person's to see. */
  readonly text: string | null;
  /** True only if it is known that there is no such file. */
  readonly isNew: boolean;
  /** What the file has and a write keeps, such as its line endings. `text` is given without that. */
  readonly keeps?: readonly string[];
  /** The content to be written, in the form of `text`, if that is not how it was given. */
  readonly after?: string;
}
