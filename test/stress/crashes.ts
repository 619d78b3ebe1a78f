import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { randomFor } from "./random.ts";
import { checkDatabase, Receipts } from "./receipts.ts";
import { eventually } from "./rig.ts";

function isRunning(pid) {
  try {
    return !readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z ");
  } catch {
    return false;
  }
}

export async function kills(rig, { seed, kills }) {
  await rig.start({ hosts: true });
  const rounds = [];
  let lingering = [];
  const checkOrphans = () => eventually(() => assert.deepEqual(lingering.filter(isRunning), []));
  for (let round = 0; round < kills; round++) {
    const random = randomFor(seed, "kill", round);
    const receipts = new Receipts(rig);
    let isKilled = false;
    const repeat = async (work, n) => {
      const own = randomFor(seed, "kill", round, n);
      try {
        while (!isKilled) await receipts[work](work === "storedResponse" ? "Hello" : own);
      } catch (error) {
        if (!isKilled || error instanceof assert.AssertionError) throw error;
      }
    };
    const killSoon = async () => {
      const due = 1 + random.below(16);
      while (receipts.count < due) await sleep(10);
      await sleep(random.below(150));
      const { children } = rig;
      isKilled = true;
      await rig.kill();
      return children;
    };
    const load = ["hostedTurns", "hostedTurns", "toolLoop", "toolLoop", "storedResponse"].map(repeat);
    const [orphans] = await Promise.all([killSoon(), ...load]);
    await rig.start({ hosts: true });
    await receipts.check();
    // Those of the round before, which have had the time to end.
    await checkOrphans();
    lingering = orphans;
    rounds.push(receipts);
    if (rounds.length % 100 === 0) console.log(`     kills on ${rig.backend}: ${rounds.length} of ${kills}`);
  }
  await checkOrphans();
  // A later kill must not lose what outlived an earlier one.
  for (const receipts of rounds) await receipts.checkRecords();
  const acknowledged = rounds.reduce((sum, { count }) => sum + count, 0);
  checkDatabase(rig);
  return `${kills} kills lost none of ${acknowledged} acknowledged turns, approvals, responses and checkpoints`;
}
