// Whatever has happened to a hosted session, it can take another turn.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { loadSettings } from "../../src/app/settings/load.ts";
import { startGateway } from "../../src/app/wiring.ts";
import { startSimulator } from "../../src/simulator/index.ts";
import { NOTE, sessionsClient, toolFile } from "../support/agents.ts";
import { scratchDir } from "../support/command.ts";
import { until } from "../support/gateway.ts";
import { isLoading } from "../support/long-history.ts";
import { tree } from "../support/tree.ts";

const WINDOW = 300_000;
const sim = await startSimulator({ script: model, record: false });
const target = { url: "", apiKey: "gateway-key" };
Object.assign(process.env, {
  CURSOR_BACKEND_URL: sim.url,
  CURSOR_API_KEY: "cursor-key",
  CARETGATE_API_KEY: target.apiKey,
});
const api = sessionsClient(target);
const agents = tree({
  "worker/instructions.md": "Work.",
  "worker/tools/note.ts": toolFile(NOTE),
  "worker/tools/careful.ts": toolFile(NOTE, "needsApproval: true,"),
  "worker/tools/big.ts": toolFile(NOTE.replace('"noted"', '"word ".repeat(Number(input.text.split(" ")[1]) / 5)')),
  "worker/subagents/helper/instructions.md": "Help.",
});
const config = join(
  tree({ "config.yaml": `maxOpenRuns: 2\nmodels: { contextWindows: { auto: ${WINDOW} } }` }),
  "config.yaml",
);
const dataDir = scratchDir();
let gateway = { url: "", close: async () => {} };
let marks = 0;

async function restart() {
  await gateway.close();
  gateway = await startGateway(loadSettings({ port: "0", logLevel: "silent", agents, config, dataDir }));
  target.url = gateway.url;
}
afterAll(async () => {
  await gateway.close();
  await sim.close();
});

/** What the model does with the next run that it gets. After that it only answers. */
let plan = null;
let largest = 0;

async function model(run) {
  largest = Math.max(largest, run.shown.length);
  if (isLoading(run) || run.tools.length === 0) return run.text("OK");
  const next = plan;
  plan = null;
  await next?.(run);
  run.text(`Answering ${run.shown.match(/«\d+»/g).at(-1)}`);
}

const call = (run, name, more = "") => run.call([{ name, args: { text: `${++marks}${more}`, task: "Help" } }]);

/** Starts a turn, and resolves when the model has played `steps`. Then the model plays `last`, if there is one. */
async function turnOf(session, steps, last = () => {}, message = "") {
  const played = Promise.withResolvers();
  plan = async (run) => {
    await steps(run).finally(played.resolve);
    await last(run);
  };
  const turn = await api.send(session, `${message}«${++marks}»`);
  await Promise.race([played.promise, api.settled(turn).catch(() => {})]);
  return turn;
}

const works = (size) => async (run) => {
  await call(run, "big", ` ${size}`);
  await call(run, "helper");
  await call(run, "big", ` ${size}`);
  await run.text("Nearly there. ");
};
const stalls = (run) => run.stall();
const completes = async (turn) => expect(await api.settled(turn)).toMatchObject({ outcome: "completed" });

async function awaitsApproval(session) {
  const turn = await turnOf(
    session,
    async () => {},
    (run) => call(run, "careful"),
  );
  return { turn, approval: await api.approval(turn) };
}

const MOVES = {
  work: async (session, size) => completes(await turnOf(session, works(size))),
  drop: async (session, size) => completes(await turnOf(session, works(size), (run) => run.reset())),
  leaveRunning: (session, size) => turnOf(session, works(size), stalls),
  async interrupt(session, size) {
    await turnOf(session, works(size), stalls);
    await api.post(`/v1/sessions/${session.id}/interrupt`);
  },
  async restartInMidTurn(session, size) {
    await turnOf(session, works(size), stalls);
    await restart();
  },
  async fail(session, size) {
    await api.settled(await turnOf(session, works(size), (run) => run.fail("invalid_argument", "Error")));
  },
  async longMessage(session, size) {
    await api.settled(await turnOf(session, async () => {}, undefined, "語".repeat(size)));
  },
  async longAnswer(session, size) {
    await completes(await turnOf(session, (run) => run.text("word ".repeat(size / 3))));
  },
  leaveApproval: awaitsApproval,
  async approveAfterRestart(session) {
    const { turn, approval } = await awaitsApproval(session);
    await restart();
    await api.decide(approval, "allow");
    await completes(turn);
  },
  edit: () => tree({ "worker/instructions.md": `Work, version ${++marks}.` }, agents),
  forget: () => sim.forgetConversations(),
  restart,
};

const move = fc.tuple(
  fc.constantFrom(...Object.keys(MOVES)),
  fc.constantFrom(100, 90_000, 450_000, 790_000),
  fc.boolean(),
);

test("whatever has happened to a session, it takes another turn, and no tool has run twice", async () => {
  const methods = new Set();
  await restart();
  await fc.assert(
    fc.asyncProperty(fc.array(move, { minLength: 8, maxLength: 10 }), async (moves) => {
      const session = await api.start("worker", `«${++marks}»`);
      await completes(session);
      for (const [index, [name, size, isChecked]] of moves.entries()) {
        await MOVES[name](session, size);
        plan = null;
        if (!isChecked && index < moves.length - 1) continue;
        const mark = `«${++marks}»`;
        expect(await api.settled(await api.send(session, mark))).toMatchObject({
          outcome: "completed",
          text: `Answering ${mark}`,
        });
      }

      const notes = join((await api.session(session)).workspace, "notes.txt");
      const ran = existsSync(notes) ? readFileSync(notes, "utf8").trim().split("\n") : [];
      expect(ran).toEqual([...new Set(ran)]);
      const events = await api.events(session);
      const count = (type) => events.filter((event) => event.type === type).length;
      expect([count("tool.finished"), count("turn.settled")]).toEqual([count("tool.started"), count("turn.queued")]);
      for (const { method } of events) methods.add(method);
      await until(() => expect(sim.openRuns).toBe(0));
    }),
    { seed: 12, numRuns: 4, endOnFailure: true },
  );
  expect([...methods].sort()).toEqual(["outputs", "summary", undefined]);
  expect(largest).toBeLessThan(4 * WINDOW);
});
