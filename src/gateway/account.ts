import type { Backend } from "../core/backend.ts";
import type { Breakers } from "./breakers.ts";
import type { Catalog } from "./catalog.ts";

/** One person's way to Cursor, within their allowances. */
export interface Account {
  readonly backend: Backend;
  readonly catalog: Catalog;
  readonly breakers: Breakers;
}
