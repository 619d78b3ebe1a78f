// A client that sends its whole history with each request would have it stored again each time. So a record whose input
// begins with all of an earlier record's holds only the rest, and its row points to that record.
import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";

export interface WithInput {
  readonly input?: readonly unknown[];
  /** Marks `input` as only what follows the previous record's input. */
  readonly isResent?: true | undefined;
}

/** A record, and how many `removals` its group had had when its input was known to be whole. */
export interface Holder {
  readonly id: string;
  readonly removals: number;
}

export interface InputMatch {
  /** The record that holds the most of the input's start, with the number of items that it holds. */
  readonly base: (Holder & { readonly length: number }) | undefined;
  remember(holder: Holder): void;
}

/** The inputs that this process has stored lately. After a restart, each history is stored whole once more. */
export class RecentInputs {
  readonly #holders = new LRUCache<string, Holder>({ max: 5000 });

  match(owner: string, input: readonly unknown[]): InputMatch {
    const hash = createHash("sha256").update(JSON.stringify(owner));
    const digests = input.map((item) =>
      hash
        .update(`${JSON.stringify(item)}\n`)
        .copy()
        .digest("base64url"),
    );
    // Requests that are merely the same are not one conversation, and must not keep each other from expiring.
    const index = digests.slice(0, -1).findLastIndex((digest) => this.#holders.has(digest));
    const holder = this.#holders.get(digests[index] ?? "");
    return {
      base: holder && { ...holder, length: index + 1 },
      remember: (next) => void this.#holders.set(hash.digest("base64url"), next),
    };
  }
}

/** The last of these records, with the input of them all. It takes the place of the first. */
export function joinInputs(records: readonly WithInput[]): WithInput {
  return { ...records.at(-1), input: records.flatMap(({ input = [] }) => input), isResent: records[0]?.isResent };
}
