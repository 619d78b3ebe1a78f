import type { Kysely } from "kysely";

/** The tables as the latest migration leaves them. Times are milliseconds since the epoch. */
export interface Tables {
  /** What is kept, and forgotten, as a whole. Deleting a thread deletes everything that belongs to it. */
  threads: { id: string; kind: ThreadKind; owner: string; used_at: number; bytes: number };
  responses: { id: string; thread_id: string; previous_id: string | null; record: string };
}

export type ThreadKind = "responses";

export type Database = Kysely<Tables>;
