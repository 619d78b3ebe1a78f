import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { queryObjects } from "node:v8";
import { expect, test } from "vitest";
import { TurnDriver } from "../../src/core/turn/driver.ts";
import { DIALECTS, speak, TOOLS, user } from "../support/dialects.ts";
import { until, useGateway } from "../support/gateway.ts";

const gate = await useGateway();
const { sim } = gate;

test("1,000 abandoned chats and parked calls leave memory and disk bounded", async () => {
  await gate.restart({ maxOpenRuns: 20, storage: { maxBytes: 1e6 } });
  sim.script = async (run) => void (run.resumed ? await run.call([{ name: "lookup", args: {} }]) : run.text("Hello."));
  const { ask } = speak(gate, DIALECTS[0]);
  for (let chat = 0; chat < 1000; chat++) {
    const opening = user(`${chat} ${"x".repeat(20_000)}`);
    await ask([opening, await ask([opening]), user("Look it up")], { tools: TOOLS });
  }
  await until(() => expect(sim.openRuns).toBe(20));
  expect(queryObjects(TurnDriver)).toBeLessThanOrEqual(25);
  // The chats said 20 MB. Beside the 1 MB that may be kept are the ledger, and SQLite's journal of about 16 MiB.
  const sizeOf = (name) => statSync(join(gate.dataDir, name)).size;
  const journal = sizeOf("caretgate.db-wal");
  const bytes = readdirSync(gate.dataDir).reduce((sum, name) => sum + sizeOf(name), 0) - journal;
  expect(journal).toBeLessThan(18e6);
  expect(bytes).toBeLessThan(8e6);
});
