import type { Kysely } from "kysely";

/** The tables as the latest migration leaves them. Times are milliseconds since the epoch. */
export interface Tables {
  /** What is kept, and forgotten, as a whole. Deleting a thread deletes everything that belongs to it. */
  threads: { id: string; kind: ThreadKind; owner: string; used_at: number; bytes: number };
  responses: { id: string; thread_id: string; previous_id: string | null; record: string };
  /** `scope` names who can read the state, and `system` is a digest. `tokens` is the size of the context. */
  checkpoints: { digest: string; scope: string; system: string; thread_id: string; state: Uint8Array; tokens: number };
  blobs: { thread_id: string; id: string; data: Uint8Array };
  /** The ledger. It holds nothing that was said. */
  requests: {
    id: string;
    at: number;
    /** The local date, as YYYY-MM-DD. */
    day: string;
    owner: string;
    client: string;
    model: string;
    conversation: string | null;
    way: string | null;
    reason: string | null;
    outcome: string;
    first_output_ms: number | null;
    duration_ms: number;
    input_tokens: number;
    output_tokens: number;
    cache_read_tokens: number;
    cache_write_tokens: number;
    reasoning_tokens: number;
    estimated: 0 | 1;
  };
  context_windows: { model: string; size: number };
}

export type ThreadKind = "responses" | "checkpoints";

export type Database = Kysely<Tables>;
