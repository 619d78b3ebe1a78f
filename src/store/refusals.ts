import type { LedgerEntry } from "../core/ledger.ts";

/** The entry that stands for the rest of a flood. */
export interface Overflow {
  entry: LedgerEntry;
  /** Whether a write is on its way that will take the latest count with it. */
  isQueued: boolean;
}

const KEPT_APART = 30;
const MINUTE_MS = 60_000;

/** Bounds the entries that refused requests take: in a minute, so many for each key and outcome, and one for the rest. */
export class Refusals {
  readonly #floods = new Map<string, { seen: number; overflow?: Overflow }>();
  #minute = 0;

  /** Gives nothing if the entry is to be kept by itself. */
  fold(entry: LedgerEntry): Overflow | undefined {
    const minute = Math.floor(Date.now() / MINUTE_MS);
    if (minute !== this.#minute) this.#floods.clear();
    this.#minute = minute;
    const id = JSON.stringify([entry.owner, entry.key_name, entry.outcome]);
    const flood = this.#floods.get(id) ?? { seen: 0 };
    this.#floods.set(id, flood);
    if (++flood.seen <= KEPT_APART) return undefined;
    flood.overflow ??= { entry, isQueued: false };
    flood.overflow.entry = { ...flood.overflow.entry, count: flood.seen - KEPT_APART };
    return flood.overflow;
  }
}
