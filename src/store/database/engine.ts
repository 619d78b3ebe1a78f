import type { Compilable } from "kysely";
import type { Database } from "./tables.ts";

/** A database, with the few things that SQLite and PostgreSQL do differently. */
export interface Engine {
  readonly db: Database;
  /** Whether transactions can run side by side, each locking only its own rows. */
  readonly locksRows: boolean;
  /** Like Kysely's own, at less cost. What `work` is given must not be used once it has settled. */
  transaction(work: (db: Database) => Promise<void>): Promise<void>;
  /** Runs a read that may go through a whole table, without holding up the process. */
  scan<Row>(query: Compilable<Row>): Promise<Row[]>;
  /** Waits for some writes, but not for as long as another process keeps the whole database locked. They stay queued. */
  unlessLocked(writes: Promise<unknown>): Promise<unknown>;
  /** Runs deletions, which may use the last of the disk, and then gives back the space that they have freed. */
  reclaim(deleteRows: () => Promise<void>): Promise<void>;
  close(): Promise<void>;
}
