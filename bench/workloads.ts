// What the benchmark measures, and its targets.
import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import { Chat, counting, dataOf, type Subject, send } from "./chat.ts";
import { commands } from "./commands.ts";
import { DIALECTS } from "./dialects.ts";
import { idle } from "./idle.ts";
import { alternate, type Figure, inParallel, interleave, median, times } from "./measure.ts";
import { nodes } from "./nodes.ts";
import { agentsFolder, type Server } from "./processes.ts";
import type { Cell, Row } from "./report.ts";
import { chains, clock, ledger } from "./storage.ts";
import { type Bench, floorSide, gatewaySide, type Side, type StartSide } from "./subjects.ts";

type Workloads = Readonly<Record<string, (bench: Bench) => AsyncIterable<Row>>>;

const DELTAS = 20_000;
const AT_ONCE = 32;
const PARKED = 1000;
const MB = 1_000_000;

/** Those in which another build can take the floor's place. */
export const COMPARABLE: Workloads = {
  async *chats({ route, subjects }) {
    const plan = route === "sdk" ? { warmUps: 4, turns: 8, samples: 5 } : { warmUps: 16, turns: 24, samples: 15 };
    const fresh = await interleave(subjects, plan, (subject) => () => new Chat(subject).ask());
    yield againstFloor("A short new chat", "ms", fresh, { atMost: 1.5 });

    const followUps = await interleave(subjects, { ...plan, warmUps: Math.ceil(plan.warmUps / 2) }, async (subject) => {
      const chats = times(plan.samples, () => new Chat(subject));
      await inParallel(1, chats, (chat) => chat.ask());
      return () => (chats.pop() as Chat).ask();
    });
    yield againstFloor("A follow-up", "ms", followUps, { atMost: 1.5 });
  },

  async *rounds({ route, subjects }) {
    const plan = route === "sdk" ? { warmUps: 4, turns: 11, samples: 1 } : { warmUps: 15, turns: 40, samples: 2 };
    const figures = await interleave(subjects, plan, (subject) => async () => {
      const chat = new Chat(subject);
      let ms = await chat.ask({ steps: times(10, () => 3) });
      for (let round = 0; round < 10; round++) ms += await chat.answer();
      return ms;
    });
    yield againstFloor("Ten rounds of three calls", "ms", figures, { atMost: 1.5 });
  },

  async *deltas({ subjects }) {
    const plan = { warmUps: 2, turns: 11, samples: 1 };
    const figures = await interleave(subjects, plan, (subject) => () => new Chat(subject).ask({ deltas: DELTAS }));
    yield againstFloor("20,000 deltas", "ms", figures, { atMost: 1.2 });
  },

  async *throughput({ route, subjects }) {
    const count = route === "sdk" ? 96 : 480;
    const figures = await interleave(subjects, { warmUps: 2, turns: 9, samples: 1 }, (subject) => async () => {
      const chats = times(count, () => new Chat(subject));
      const started = performance.now();
      await inParallel(AT_ONCE, chats, (chat) => chat.ask());
      return (1000 * count) / (performance.now() - started);
    });
    const perChat = figures.map(({ value, cpuMs }) => ({ value, cpuMs: cpuMs / count }));
    yield againstFloor("Short chats, 32 at once", "a second", perChat, { atLeast: 0.7 });
  },

  /** A wide step adds half a megabyte, in results of 8 kB. */
  async *history({ subjects }) {
    const plan = { warmUps: 5, turns: 15, samples: 4 };
    const narrow = times((plan.warmUps + plan.turns) * plan.samples, () => 1);
    const wide = (count: number): number[] => times(count, () => 60);
    const chats = subjects.map((subject) => new Chat(subject));
    await inParallel(1, chats, (chat) => chat.ask({ steps: [...wide(2), ...narrow, ...wide(18), ...narrow, 1] }));

    async function grownBy(steps: number): Promise<Paired[]> {
      for (const chat of chats) for (const _ of wide(steps)) await chat.answer(7800);
      return paired(await interleave(subjects, plan, (_, index) => () => (chats[index] as Chat).answer()));
    }

    const above = ({ value, floor }: Paired): number => value - floor;
    const small = await grownBy(2);
    const parseMs = chats.slice(-DIALECTS.length).map(({ body }) => timeToParse(body.toString()));
    yield {
      work: "A round on a 1 MB history",
      unit: "ms",
      cells: small.map((cell, index) => ({ ...cell, score: above(cell) / Number(parseMs[index]) })),
      scoreUnit: "× `JSON.parse`, above the floor",
      target: { atMost: 4 },
    };
    const large = await grownBy(18);
    yield {
      work: "A round on a 10 MB history",
      unit: "ms",
      cells: large.map((cell, index) => ({ ...cell, score: above(cell) / above(small[index] as Paired) })),
      scoreUnit: "× the time above the floor at 1 MB",
      target: { atMost: 12 },
    };
    await inParallel(1, chats, (chat) => chat.answer());
  },

  async *parked(bench) {
    const options = { env: { CARETGATE_MAX_OPEN_RUNS: String(PARKED) } };
    await using floorOf = await floorSide(bench, options);
    await using gateway = await gatewaySide(bench, options);
    const floor = await memoryToPark(floorOf);
    const value = await memoryToPark(gateway);
    yield {
      work: "1,000 parked conversations",
      unit: "MB",
      cells: [{ floor, value, score: value / PARKED }],
      scoreUnit: "MB each",
      target: { atMost: bench.route === "sdk" ? 0.7 : 0.15 },
    };
  },

  async *hosted(bench) {
    const options = { flags: ["--agents", agentsFolder()] };
    await using gateway = await gatewaySide(bench, options);
    await using other = bench.against ? await floorSide(bench, options) : undefined;
    const subjects = [(other ?? gateway).subjects[0], gateway.subjects[0]];
    const figures = await interleave(subjects, { warmUps: 1, turns: 11, samples: 1 }, (subject, index) =>
      index === 0 && !other ? () => new Chat(subject).ask({ deltas: DELTAS }) : () => hostedStream(subject.server),
    );
    yield againstFloor("20,000 deltas into a session's log", "ms", figures, { atMost: 2 });
  },

  async *first(bench) {
    const sample = async (start: StartSide): Promise<Record<"chat" | "whole", number>> => {
      const started = performance.now();
      await using side = await start(bench);
      const chat = await new Chat(side.subjects[0]).ask();
      return { chat, whole: performance.now() - started };
    };
    const cell = await alternate(
      9,
      () => sample(floorSide),
      () => sample(gatewaySide),
    );
    yield { work: "The first chat after start", unit: "ms", cells: [cell("chat")] };
    yield { work: "From start to that chat's answer", unit: "ms", cells: [cell("whole")] };
  },

  idle,
};

export const WORKLOADS: Workloads = { ...COMPARABLE, commands, chains, clock, ledger, nodes };

type Paired = Omit<Cell, "score">;

/** Puts each of the gateway's figures beside the floor's in the same dialect, or beside its only one. */
function paired(figures: readonly Figure[]): Paired[] {
  const floors = figures.slice(0, Math.max(1, figures.length - DIALECTS.length));
  return figures
    .slice(floors.length)
    .map((figure, index) => ({ ...figure, floor: Number(floors[index % floors.length]?.value) }));
}

function againstFloor(work: string, unit: string, figures: readonly Figure[], target: Row["target"]): Row {
  return { work, unit, target, cells: paired(figures).map((cell) => ({ ...cell, score: cell.value / cell.floor })) };
}

function timeToParse(text: string): number {
  return median(
    times(31, () => {
      const started = performance.now();
      JSON.parse(text);
      return performance.now() - started;
    }),
  );
}

/** In megabytes. Each conversation is then finished, which shows that it really was parked. */
async function memoryToPark({ server, subjects }: Side): Promise<number> {
  const open = async (count: number): Promise<Chat[]> => {
    const chats = times(count, (index) => new Chat(subjects[index % subjects.length] as Subject));
    await inParallel(8, chats, (chat) => chat.ask({ steps: [1] }));
    return chats;
  };
  await inParallel(8, await open(30), (chat) => chat.answer());
  const before = await server.ask("memory");
  const chats = await open(PARKED);
  const after = await server.ask("memory");
  await inParallel(8, chats, (chat) => chat.answer());
  return (after - before) / MB;
}

/** From starting a session until a reader of its log sees the turn end. */
async function hostedStream({ url }: Server): Promise<number> {
  const body = { agent: "writer", message: JSON.stringify({ tag: "hosted", deltas: DELTAS }) };
  const started = performance.now();
  const { id } = (await json(await send(`${url}/v1/sessions`, Buffer.from(JSON.stringify(body))))) as { id: string };
  const log = await send(`${url}/v1/sessions/${id}/events`, undefined, { accept: "text/event-stream" });
  let events = "";
  let isSettled = false;
  for await (const chunk of log.setEncoding("utf8")) {
    events += chunk;
    isSettled ||= chunk.includes('"turn.settled"');
    if (isSettled && chunk.endsWith("\n\n")) break;
  }
  const elapsed = performance.now() - started;
  const texts = dataOf(events)
    .map((data) => JSON.parse(data))
    .filter(({ type }) => type === "text");
  assert.equal(
    texts
      .map(({ text }) => text)
      .join("")
      .replace(/^hosted: .*?read\./, ""),
    counting(DELTAS),
  );
  return elapsed;
}
