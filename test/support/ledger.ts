import type { DatabaseSync } from "node:sqlite";
import { OWNER } from "../../src/core/ids.ts";

/** Adds this many of the owner's entries, a millisecond apart, with ten in each of the conversations c0, c1 and so on. */
export function fillLedger(database: DatabaseSync, rows: number): void {
  database.exec(`
    with recursive numbers (n) as (select 0 union all select n + 1 from numbers where n + 1 < ${rows})
    insert into requests (id, at, day, owner, client, model, conversation, way, outcome, duration_ms,
      input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, estimated)
    select 'req_' || n, ${Date.now()} - n, date(), '${OWNER}', 'curl', 'sim-plain', 'c' || (n / 10), 'new', 'stop', 5,
      100, 10, 0, 0, 0, 0
    from numbers`);
}
