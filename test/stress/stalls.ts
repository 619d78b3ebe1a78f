// Things outside the gateway that hold it up: a lock on its database, a machine that sleeps, and slow uploads.
import assert from "node:assert/strict";
import { request } from "node:http";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import { DIALECTS } from "../support/dialects.ts";
import { besideBystander, Chat } from "./chat.ts";
import { times } from "./random.ts";
import { API_KEY, eventually } from "./rig.ts";
import { task } from "./words.ts";

const MB = 1_000_000;
const STALL_MS = 2000;

/** With `outlastsWrites`, the lock is kept until a hosted turn has given up waiting for it. */
export async function locked(rig, { outlastsWrites }) {
  await rig.start({ hosts: true });
  await rig.simulator("hold");
  const { id } = await rig.json("/v1/sessions", { agent: "clerk", message: task("locked", 1) });
  await eventually(async () => assert.equal((await rig.simulator("state")).held, 1));
  const other = new DatabaseSync(join(rig.dataDir, "caretgate.db"));
  other.exec("pragma busy_timeout = 5000; begin immediate");
  await rig.simulator("release");
  await new Chat(rig, DIALECTS[0]).finish();
  assert.equal((await rig.json(`/v1/sessions/${id}`)).status, "running");
  if (outlastsWrites) await eventually(() => assert.match(rig.log, /will be taken up again/), 150_000);
  other.close();
  const { outcome, error } = await eventually(async () => {
    const { events } = await rig.json(`/v1/sessions/${id}/events`);
    return events.find(({ type }) => type === "turn.settled") ?? assert.fail("The turn never settled.");
  });
  if (outlastsWrites) assert.match(error.message, /another process has it locked/);
  else assert.equal(outcome, "completed");
  return `a chat and reads went on, and a hosted turn ${outlastsWrites ? "failed by name" : "waited"}`;
}

export async function asleep(rig) {
  await rig.start({ env: { CARETGATE_STALL_TIMEOUT: `${STALL_MS}ms` } });
  await eventually(() => new Chat(rig, DIALECTS[0], 0).finish());
  await rig.simulator("hold");
  const answered = new Chat(rig, DIALECTS[0], 0).finish();
  await Promise.race([answered, eventually(async () => assert.equal((await rig.simulator("state")).held, 1))]);
  rig.signal("SIGSTOP");
  await rig.simulator("release");
  await sleep(STALL_MS + 200);
  rig.signal("SIGCONT");
  await answered;
  return "an answer that came while it was suspended for longer than stallTimeout was delivered";
}

export async function uploads(rig) {
  await rig.start();
  const headers = { authorization: `Bearer ${API_KEY}`, "content-length": 50 * MB };
  const statuses = [];
  const all = times(30, () => request(`${rig.url}/v1/chat/completions`, { method: "POST", headers, agent: false }));
  for (const upload of all) {
    upload.on("error", () => {}).on("response", ({ statusCode }) => statuses.push(statusCode));
    upload.write("{");
  }
  await besideBystander(rig, () => eventually(() => assert.deepEqual(statuses, Array(29).fill(429))));
  for (const upload of all) upload.destroy();
  return "of 30 uploads of 50 MB, 29 were refused after their first byte";
}
