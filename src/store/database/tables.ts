import type { Generated, Kysely } from "kysely";
import type { LedgerEntry } from "../../core/ledger.ts";

/** The tables as the latest migration leaves them. Times are milliseconds since the epoch. */
export interface Tables {
  /** The retention groups. Deleting one deletes everything that belongs to it. */
  threads: {
    id: string;
    kind: GroupKind;
    owner: string;
    used_at: number;
    bytes: number;
    /** How often some of its rows have been deleted. */
    removals: Generated<number>;
    /** The group in which its conversation went on, unless it has been used since. */
    successor: string | null;
  };
  /** `shared` lists the fields that are kept as blobs, as JSON pairs of a name and a blob's id. */
  responses: { id: string; thread_id: string; previous_id: string | null; record: string; shared: string | null };
  /** `scope` names who can read the state, and `system` is a digest. `tokens` is the size of the context. */
  checkpoints: {
    digest: string;
    scope: string;
    system: string;
    thread_id: string;
    state: Uint8Array;
    tokens: number;
    /** The id by which Cursor knows the conversation. */
    upstream_id: string | null;
    /** The digest of the history's outline, if that differs, and those of its reminders, with spaces between. */
    outline: string | null;
    reminders: string | null;
  };
  blobs: { thread_id: string; id: string; data: Uint8Array };
  /** The ledger. `day` is the local date, as YYYY-MM-DD. */
  requests: LedgerEntry & { day: string };
  /**
   * The ledger's daily sums, which budgets read. Each process is a `writer` with rows of its own, so that nodes never
   * wait for each other. `key_name` and `agent` are empty where the ledger has none.
   */
  spending: {
    day: string;
    writer: string;
    owner: string;
    key_name: string;
    agent: string;
    model: string;
    is_fast: 0 | 1;
    tokens: number;
    unpriced_tokens: number;
    dollars: number;
  };
  /** Text that a user chose is stored as JSON, which any database can hold whatever its characters. */
  sessions: {
    id: string;
    owner: string;
    agent: string;
    /** With a channel, it is the pair of the channel and the key, so that each channel has keys of its own. */
    key: string | null;
    channel: string | null;
    title: string;
    workspace: string;
    /** 1 if the workspace was made for this session, and goes with it. */
    is_private: 0 | 1;
    /** The `url` and `ref` that its workspace is cloned from, if it is. */
    checkout: string | null;
    created_at: number;
    updated_at: number;
    last_seq: number;
    /** The event that ended its last completed turn, where a checkpoint may take up. */
    completed_seq: number;
    /** The node that runs its turns, and the turn that is running. Every write of a turn's is checked against both. */
    runner: string | null;
    turn_id: string | null;
  };
  /** Only those that have not settled. `is_queued` is 1 while one waits for a slot among the open runs. */
  turns: { id: string; session_id: string; position: number; task: string; is_queued: Generated<0 | 1> };
  events: { session_id: string; seq: number; at: number; body: string };
  /** The images of a session's messages, by the digests of their data. */
  images: { session_id: string; id: string; media_type: string; data: Uint8Array };
  /** The turn that each key began, by the digests of the key and of the request. A row outlasts its session. */
  idempotency_keys: { digest: string; request: string; session_id: string; turn_id: string; expires_at: number };
  /** What turns wait for people to say. A question is allowed by its answer, which is then its `reason`. */
  approvals: {
    id: string;
    kind: Generated<"approval" | "question">;
    session_id: string;
    turn_id: string;
    /** The call, with its tool and arguments. */
    request: string;
    created_at: number;
    expires_at: number;
    decision: "allow" | "deny" | null;
    reason: string | null;
    scope: "call" | "session" | null;
    ends_turn: 0 | 1 | null;
    /** The identity of the calls that it allows for the rest of its session, once it has been acted on. */
    covers: string | null;
    /** 1 once the decision has been acted on, or no longer can be. */
    is_spent: 0 | 1;
  };
  /** Where each chat that uses an agent as its model has got to. */
  bookmarks: { session_id: string; digest: string; request_id: string; updated_at: number; progress: string };
  /**
   * The turns that a channel has yet to answer. `position` is the event that queued one, `seq` the last that has been
   * sent, and `node` the one that sends them. `state` is the channel's own JSON.
   */
  replies: {
    turn_id: string;
    session_id: string;
    position: number;
    seq: number;
    state: string | null;
    node: string | null;
    failures: Generated<number>;
    retry_at: Generated<number>;
  };
  /** The queue for locks on folders. A holder is a turn, or other work under an id of its own. */
  tickets: { holder: string; folder: string; node: string; number: number };
  /** One row, with the number of the last ticket. */
  ticket_counter: { number: number };
  /** When each schedule last fired, and the period in which each budget was last warned of. */
  firings: { schedule: string; at: number };
  /** `minute` and `requests` are the count for the rate limit. */
  users: {
    name: string;
    key_hash: string;
    cursor_key: string | null;
    allowances: string;
    minute: Generated<number>;
    requests: Generated<number>;
  };
  /** Named keys. `minute` and `requests` are as for users. */
  keys: {
    owner: string;
    name: string;
    key_hash: string;
    allowances: string;
    minute: Generated<number>;
    requests: Generated<number>;
  };
  /** The console's one-time links and sign-ins, by their hashes. Each stands for a key. */
  tokens: { hash: string; kind: "ticket" | "console"; key_hash: string; expires_at: number };
  /** Where each node can be reached, and the secret by which its peers know it. */
  nodes: { id: string; url: string; secret: string };
  context_windows: { model: string; size: number };
}

export type GroupKind = "responses" | "checkpoints";

export type Database = Kysely<Tables>;
