// What the benchmark measures, and its targets.
import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import { Chat, counting, dataOf, type Subject, send } from "./chat.ts";
import { commands } from "./commands.ts";
import { chat, DIALECTS, type Dialect } from "./dialects.ts";
import { idle } from "./idle.ts";
import { type Figure, inParallel, interleave, median, times } from "./measure.ts";
import { nodes } from "./nodes.ts";
import { agentsFolder, type Route, type Server, startFloor, startGateway } from "./processes.ts";
import type { Row } from "./report.ts";
import { chains, clock, ledger } from "./storage.ts";

export interface Bench {
  readonly route: Route;
  readonly model: Server;
  /** The floor, and then the gateway in each dialect. */
  readonly subjects: readonly Subject[];
}

const DELTAS = 20_000;
const AT_ONCE = 32;
const PARKED = 1000;
const MB = 1_000_000;

export const WORKLOADS: Readonly<Record<string, (bench: Bench) => AsyncIterable<Row>>> = {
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

    async function grownBy(steps: number): Promise<{ floor: number; gateway: (Figure & { above: number })[] }> {
      for (const chat of chats) for (const _ of wide(steps)) await chat.answer(7800);
      const figures = await interleave(subjects, plan, (_, index) => () => (chats[index] as Chat).answer());
      const [{ value: floor }, ...gateway] = figures as [Figure, ...Figure[]];
      return { floor, gateway: gateway.map((figure) => ({ ...figure, above: figure.value - floor })) };
    }

    const small = await grownBy(2);
    const parseMs = chats.slice(1).map(({ body }) => timeToParse(body.toString()));
    yield {
      work: "A round on a 1 MB history",
      unit: "ms",
      floor: small.floor,
      cells: small.gateway.map((figure, index) => ({ ...figure, score: figure.above / Number(parseMs[index]) })),
      scoreUnit: "× `JSON.parse`, above the floor",
      target: { atMost: 4 },
    };
    const large = await grownBy(18);
    yield {
      work: "A round on a 10 MB history",
      unit: "ms",
      floor: large.floor,
      cells: large.gateway.map((figure, index) => ({
        ...figure,
        score: figure.above / Number(small.gateway[index]?.above),
      })),
      scoreUnit: "× the time above the floor at 1 MB",
      target: { atMost: 12 },
    };
    await inParallel(1, chats, (chat) => chat.answer());
  },

  async *parked({ route, model }) {
    await using floor = await startFloor(route, model);
    await using gateway = await startGateway(route, model, [], { CARETGATE_MAX_OPEN_RUNS: String(PARKED) });
    const floorMb = await memoryToPark(floor, [chat], true);
    const value = await memoryToPark(gateway, DIALECTS, false);
    yield {
      work: "1,000 parked conversations",
      unit: "MB",
      floor: floorMb,
      cells: [{ value, score: value / PARKED }],
      scoreUnit: "MB each",
      target: { atMost: route === "sdk" ? 0.7 : 0.15 },
    };
  },

  async *hosted({ route, model }) {
    await using server = await startGateway(route, model, ["--agents", agentsFolder()]);
    const subject = { server, dialect: chat, isFloor: false };
    const figures = await interleave([subject, subject], { warmUps: 1, turns: 5, samples: 1 }, (_, index) =>
      index === 0 ? () => new Chat(subject).ask({ deltas: DELTAS }) : () => hostedStream(server),
    );
    yield againstFloor("20,000 deltas into a session's log", "ms", figures, { atMost: 2 });
  },

  async *first({ route, model }) {
    const firstChat = async (start: typeof startFloor): Promise<number> => {
      await using server = await start(route, model);
      return await new Chat({ server, dialect: chat, isFloor: start === startFloor }).ask();
    };
    const [floors, gateways]: [number[], number[]] = [[], []];
    while (floors.length < 3) {
      floors.push(await firstChat(startFloor));
      gateways.push(await firstChat(startGateway));
    }
    const [floor, value] = [median(floors), median(gateways)];
    yield { work: "The first chat after start", unit: "ms", floor, cells: [{ value, score: value / floor }] };
  },

  idle,
  commands,
  chains,
  clock,
  ledger,
  nodes,
};

function againstFloor(work: string, unit: string, figures: readonly Figure[], target: Row["target"]): Row {
  const [{ value: floor }, ...gateway] = figures as [Figure, ...Figure[]];
  return { work, unit, floor, target, cells: gateway.map((figure) => ({ ...figure, score: figure.value / floor })) };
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
async function memoryToPark(server: Server, dialects: readonly Dialect[], isFloor: boolean): Promise<number> {
  const open = async (count: number): Promise<Chat[]> => {
    const chats = times(
      count,
      (index) => new Chat({ server, isFloor, dialect: dialects[index % dialects.length] as Dialect }),
    );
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
