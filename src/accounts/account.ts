import type { Backend } from "../core/backend.ts";
import type { Budget, SpendingLimits } from "./budget.ts";
import type { Catalog } from "./catalog.ts";

/** The limits that stop a runaway. Each is off when it is 0. Tokens are for each person, and dollars for all together. */
export interface Breakers extends SpendingLimits {
  readonly repeatedCalls: number;
}

/** Who is asking: a person, perhaps through one of their named keys. */
export interface Principal {
  /** Nothing of one owner's is ever used for another. */
  readonly owner: string;
  readonly keyName?: string | undefined;
}

/** One principal's way to Cursor, within their allowances. */
export interface Account {
  readonly backend: Backend;
  readonly catalog: Catalog;
  readonly repeatedCalls: number;
  readonly budgets: readonly Budget[];
}
