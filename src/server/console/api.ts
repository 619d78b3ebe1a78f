// What the console's routes answer. The browser application imports these types.
import type { DailyUsage, LedgerEntry } from "../../core/ledger.ts";

export interface SignedIn {
  readonly token: string;
}

export interface Status {
  readonly user: { readonly name: string; readonly role: "admin" | "member" };
  readonly version: string;
  readonly backend: string;
  readonly demo: boolean;
  /** What the owner must add to a command for it to find this gateway's data folder. */
  readonly commandFlags: string;
  /** `problem` says why Cursor cannot be used, if it cannot. `models` is then empty. */
  readonly account: { readonly problem?: string | undefined };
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
