// A webhook channel under redeliveries, a failing model, a failing receiver and a kill.
import { setTimeout as sleep } from "node:timers/promises";
import { WebhookService } from "./channel.ts";
import { times } from "./random.ts";

const SENDERS = 4;
const PAUSE_MS = 1000;
const FAULT_SHARE = 0.02;

export async function webhooks(rig, { seed, seconds }) {
  const service = new WebhookService(rig, seed);
  const total = Math.max(24, seconds / 2);
  const start = () => rig.start({ hosts: true, env: { CARETGATE_STALL_TIMEOUT: "5s" } });
  async function killHalfway() {
    while (service.sent.length < total / 2) await sleep(10);
    service.ready = rig.kill().then(start);
    await service.ready;
  }

  await service.install();
  await start();
  await rig.simulator("misbehave", FAULT_SHARE);
  const senders = times(SENDERS, (n) => service.send(n, PAUSE_MS, (count) => count >= total / SENDERS));
  await Promise.all([killHalfway(), ...senders]);
  return service.check();
}
