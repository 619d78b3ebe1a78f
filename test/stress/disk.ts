import assert from "node:assert/strict";
import { readdirSync, statfsSync } from "node:fs";
import { join } from "node:path";
import { everyKindOfChat, typeOfError } from "./chat.ts";
import { randomFor } from "./random.ts";
import { checkDatabase, Receipts } from "./receipts.ts";

const REFUSALS = 10;
const MB = 1024 * 1024;

/** Writes until enough writes have been refused, each with the cause. */
async function fill(write) {
  for (let writes = 0, refusals = 0; refusals < REFUSALS; writes++) {
    assert.ok(writes < 500, "The disk never filled.");
    await write(writes).catch((error) => {
      assert.match(error.message, /gave 503 .*disk is full/);
      refusals++;
    });
  }
}

/** Where the system allows no tmpfs, a limit on the size of files stands in for the end of the disk. */
export async function disk(rig, { seed }) {
  const isReal = rig.setDiskSize(4);
  await rig.start({ hosts: true, ...(!isReal && { fileBlocks: 4096 }) });
  const random = randomFor(seed, "disk");
  const receipts = new Receipts(rig);
  const padding = () => " pad".repeat(random.below(10_000));
  await receipts.hostedTurns(random);
  receipts.isStuck = () => rig.log.includes("will be taken up again");
  await fill((n) => (n % 2 ? receipts.storedResponse(`Hello${padding()}`) : receipts.hostedTurns(random, padding())));
  await everyKindOfChat(rig).catch(typeOfError);
  const folders = readdirSync(join(rig.dataDir, "workspaces")).filter((name) => name.startsWith("ses_"));
  assert.deepEqual(folders.sort(), [...receipts.sessions.keys()].sort(), "A refused session has left its folder.");
  await rig.kill();
  rig.setDiskSize(10);
  checkDatabase(rig);
  await rig.start({ hosts: true });
  receipts.isStuck = () => false;
  await receipts.check();
  const kept = `${REFUSALS} writes were refused by name, and ${receipts.count} acknowledged ones were kept`;
  return isReal
    ? `on a tmpfs, ${kept}; ${await lowerCap(rig)}`
    : `under a limit on files, as there is no tmpfs, ${kept}`;
}

async function lowerCap(rig) {
  const freeMb = () => {
    const { bavail, bsize } = statfsSync(rig.dataDir);
    return (bavail * bsize) / MB;
  };
  const receipts = new Receipts(rig);
  const store = () => receipts.storedResponse(`Hello${" pad".repeat(60_000)}`);
  await fill(store);
  await rig.kill();
  const before = freeMb();
  await rig.start({ env: { CARETGATE_STORAGE_MAX_SIZE: "1MB" } });
  const freed = freeMb() - before;
  assert.ok(freed > 3, `Only ${freed} MB came back.`);
  await store();
  checkDatabase(rig);
  return `a lower cap then gave back ${freed.toFixed(1)} MB of 10`;
}
