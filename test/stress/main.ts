// `npm run stress`. docs/performance.md says what it checks.
import { setTimeout as sleep } from "node:timers/promises";
import { inspect, parseArgs } from "node:util";
import { kills } from "./crashes.ts";
import { disk } from "./disk.ts";
import { fuzz, oversized } from "./fuzz.ts";
import { readers } from "./readers.ts";
import { Rig } from "./rig.ts";
import { soak } from "./soak.ts";
import { asleep, locked, uploads } from "./stalls.ts";
import { cancels, garbage } from "./upstream.ts";
import { webhooks } from "./webhooks.ts";

const BRIEF_PARTS = { fuzz, oversized, garbage, cancels, readers, disk, webhooks };
const STALLS = { locked, asleep, uploads };
const PARTS = { soak, kills, ...BRIEF_PARTS, ...STALLS };
/** For each backend. */
const FULL = { seconds: 600, clients: 200, kills: 500, requests: 2000, waves: 5, dialects: 3, outlastsWrites: true };
const SHORT = { seconds: 10, clients: 20, kills: 2, requests: 150, waves: 3, dialects: 1 };
/** How long one backend's parts may go on past the soak's own time, and for each kill. */
const OVERTIME_MS = 600_000;
const KILL_MS = 15_000;

const text = { type: "string" };
const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: { short: { type: "boolean" }, seed: text, backend: text, seconds: text, clients: text, kills: text },
});
const plan = { ...(flags.short ? SHORT : FULL), seed: flags.seed ?? String(flags.short ? 1 : Date.now() % 1e6) };
for (const name of ["seconds", "clients", "kills"]) plan[name] = Number(flags[name] ?? plan[name]);
const backends = flags.backend ? [flags.backend] : ["sdk", "direct"];
const unknown = positionals.find((name) => !(name in PARTS));
if (unknown) throw new Error(`There is no part "${unknown}". The parts are ${Object.keys(PARTS).join(", ")}.`);

const rigs = new Set();
let failures = 0;
process.on("exit", () => {
  for (const rig of rigs) rig.close();
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

async function run(name, backend, overtime) {
  const began = Date.now();
  const report = (verdict, details) =>
    console.log(`${verdict} ${name} on ${backend} (${Math.round((Date.now() - began) / 1000)} s): ${details}`);
  const rig = new Rig(backend, plan.seed);
  rigs.add(rig);
  try {
    const checked = PARTS[name](rig, plan).then((summary) => rig.checkHealth().then(() => summary));
    report("ok  ", await Promise.race([checked, overtime]));
  } catch (error) {
    failures++;
    const log = rig.log.replace(/^.*Ctrl-C.*?\n/s, "").slice(0, 2000);
    report("FAIL", `${inspect(error, { maxStringLength: 1500 }).slice(0, 4000)}\n${log}`);
  } finally {
    rigs.delete(rig);
    rig.close();
  }
}

console.log(`Seed ${plan.seed}`);
const lanes = [
  ["soak", ...Object.keys(STALLS)],
  ["kills", ...Object.keys(BRIEF_PARTS)],
];
const isChosen = (name) => positionals.length === 0 || positionals.includes(name);
for (const backend of backends) {
  const overtime = sleep(plan.seconds * 1000 + plan.kills * KILL_MS + OVERTIME_MS).then(() =>
    Promise.reject(new Error("Out of time.")),
  );
  overtime.catch(() => {});
  await Promise.all(
    lanes.map(async (names) => {
      for (const name of names.filter(isChosen)) await run(name, backend, overtime);
    }),
  );
}
console.log(failures ? `${failures} failed. Replay with --seed ${plan.seed}.` : "All passed.");
process.exit(failures ? 1 : 0);
