import type { Backend } from "../core/backend.ts";
import type { Catalog } from "./catalog.ts";

/** The limits that stop a runaway. Each is off when it is 0. */
export interface Breakers {
  readonly dailyTokens: number;
  readonly repeatedCalls: number;
}

/** One person's way to Cursor, within their allowances. */
export interface Account {
  readonly backend: Backend;
  readonly catalog: Catalog;
  readonly breakers: Breakers;
}
