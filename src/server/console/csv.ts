import { Readable } from "node:stream";
import { stringify } from "csv-stringify/sync";
import type { LedgerEntry } from "../../core/ledger.ts";

const COLUMNS: readonly (keyof LedgerEntry)[] = [
  "at",
  "id",
  "client",
  "model",
  "conversation",
  "way",
  "reason",
  "outcome",
  "first_output_ms",
  "duration_ms",
  "input_tokens",
  "cache_read_tokens",
  "cache_write_tokens",
  "output_tokens",
  "reasoning_tokens",
  "estimated",
  "cost",
  "cost_source",
  "charged",
  "key_name",
  "agent",
  "count",
];

type Pages = AsyncIterable<readonly LedgerEntry[]>;

/** The ledger's entries as CSV, read no faster than the client takes them. */
export function csvOf(pages: Pages): Readable {
  return Readable.from(lines(pages), { objectMode: false });
}

async function* lines(pages: Pages): AsyncGenerator<string> {
  yield stringify([COLUMNS]);
  for await (const page of pages) {
    const rows = page.map((entry) => ({ ...entry, at: new Date(entry.at).toISOString() }));
    yield stringify(rows, { columns: COLUMNS, escape_formulas: true });
  }
}
