// The simulator's process. Its model works only from what it is shown, so it answers the same on a rebuilt history.
import { setImmediate } from "node:timers/promises";
import { startSimulator } from "../../src/simulator/index.ts";
import { randomFor } from "./random.ts";
import { answer, floodDelta, PLAIN_REPLY, working } from "./words.ts";

const FAULTS = [
  (run) => run.reset(),
  (run) => run.drop(),
  (run) => run.stall(),
  (run) => run.fail("unavailable", "Try again."),
  (run) => run.fail("internal", "Something broke."),
  (run) => run.fail("resource_exhausted", "Rate limit reached."),
];

const random = randomFor(process.argv[2], "model");
const errors = [];
let faultShare = 0;
let faults = 0;
/** While there is a gate, runs wait at it. */
let gate: PromiseWithResolvers<void> | undefined;
let held = 0;

async function perhapsFail(run) {
  if (!random.chance(faultShare)) return;
  faults++;
  await random.pick(FAULTS)(run);
}

async function work(run, shown, [, tag, items, name]) {
  const findings = [];
  const read = (text) => {
    for (const [finding, owner, item] of text.matchAll(/found\(([\w-]+),(\d+),\w+\)/g)) {
      if (owner === tag) findings[item] = finding;
    }
  };
  read(shown);
  for (let step = 0; step <= items; step++) {
    const missing = [...Array(Number(items)).keys()].filter((item) => !findings[item]).slice(0, 3);
    await perhapsFail(run);
    if (missing.length === 0) break;
    for (const word of working(tag, missing[0])) run.text(word);
    await perhapsFail(run);
    const results = run.call(missing.map((item) => ({ name, args: { q: `${tag},${item}` } })));
    await perhapsFail(run);
    for (const { text } of await results) read(text);
  }
  // A hosted turn that was cut off after its answer goes on with that answer in view.
  if (!shown.includes(answer(tag, findings))) run.text(answer(tag, findings));
  await perhapsFail(run);
}

async function pour(run, tag, deltas, length) {
  for (let index = 0; index < deltas; index++) {
    await run.text(floodDelta(tag, index, length));
    // Hundreds of these at once would otherwise keep the simulator from its sockets, until clients took it for stalled.
    if (index % 200 === 199) await setImmediate();
  }
}

async function script(run) {
  if (gate) {
    held++;
    await gate.promise;
  }
  const { shown } = run;
  const chats = new Set(Array.from(shown.matchAll(/(?:task|found)\((\w+)/g), ([, chat]) => chat));
  if (chats.size > 1) errors.push(`The model was shown several conversations at once: ${[...chats]}`);
  const [, tag, deltas, length] = /flood\((\w+),(\d+),(\d+)\)/.exec(shown) ?? [];
  const task = [...shown.matchAll(/task\(([\w-]+),(\d+),(\w+)\)/g)].at(-1);
  if (tag) await pour(run, tag, deltas, length);
  else if (task) await work(run, shown, task);
  else run.text(PLAIN_REPLY);
}

const sim = await startSimulator({ script, record: false, heartbeatMs: 1000 });
const COMMANDS = {
  state: () => ({ url: sim.url, openRuns: sim.openRuns, faults, errors, held }),
  hold() {
    gate = Promise.withResolvers();
  },
  release() {
    gate.resolve();
    [gate, held] = [undefined, 0];
  },
  misbehave(share) {
    faultShare = share;
    sim.reset();
  },
  refuseNext: (refusal) => sim.refuseNext(refusal),
  expireTokens: () => sim.expireTokens(),
  dropConnections: () => sim.dropConnections(),
  forgetConversations: () => sim.forgetConversations(),
};
process.on("message", ({ id, command, argument }) => process.send({ id, value: COMMANDS[command](argument) }));
process.on("disconnect", () => process.exit());
