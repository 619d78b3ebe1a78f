// Fills a gateway's ledger with what would take too long to ask for.
import { loadSettings } from "../../src/app/settings/load.ts";
import { openStore } from "../../src/app/storage.ts";
import { ENTRY } from "../store/suite.ts";

export const DAY_MS = 86_400_000;

let count = 0;

export async function record(gateway, entries) {
  const store = await openStore(loadSettings({ dataDir: gateway.env.CARETGATE_DATA_DIR }));
  const usual = { ...ENTRY, owner: "owner", model: "sim-plain", at: Date.now(), input_tokens: 1000, estimated: 0 };
  await Promise.all(entries.map((entry) => store.ledger.record({ ...usual, id: `req_${++count}`, ...entry })));
  await store.close();
}

/** The first text in each cell of the table that has this name. */
export function cellsOf(page, name) {
  const rows = page.getByRole("region", { name, exact: true }).locator("tbody tr");
  return rows.evaluateAll((all) => all.map((row) => Array.from(row.cells, (cell) => cell.firstChild.textContent)));
}
