// Workloads in which something stored grows. Each compares the gateway with itself at a smaller size.
import assert from "node:assert/strict";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { json } from "node:stream/consumers";
import { fillLedger } from "../test/support/ledger.ts";
import { send } from "./chat.ts";
import { median, times } from "./measure.ts";
import { newHome, type Route, type Server, startGateway } from "./processes.ts";
import type { Row } from "./report.ts";

const KB = 1000;
const ROUNDS = 420;
const INSTRUCTIONS = "Read each file before you change it. ".repeat(1080);
const TOOLS = times(40, (index) => ({
  type: "function",
  name: `read_${index}`,
  description: "Reads a file in the workspace, and gives its text. ".repeat(18),
  parameters: { type: "object", properties: { path: { type: "string" }, of: { type: "integer" } } },
}));

export interface Upstream {
  readonly route: Route;
  readonly model: Server;
}

interface Response {
  readonly id: string;
  readonly output: readonly { readonly call_id: string; readonly arguments: string }[];
}

export async function post<Body>({ url }: Server, path: string, body: object): Promise<Body> {
  const response = await send(url + path, Buffer.from(JSON.stringify({ model: "sim-plain", ...body })));
  const answer = await json(response);
  assert.equal(response.statusCode, 200, JSON.stringify(answer));
  return answer as Body;
}

/** A gateway with a database of its own, and a second connection to that. */
async function startWithDatabase({ route, model }: Upstream): Promise<Server & { readonly database: DatabaseSync }> {
  const dataDir = newHome();
  const gateway = await startGateway(route, model, { flags: ["--data-dir", dataDir] });
  return { ...gateway, database: new DatabaseSync(join(dataDir, "caretgate.db"), { timeout: 5000 }) };
}

function storedKb(database: DatabaseSync): number {
  return Number(database.prepare("select total(bytes) as bytes from threads").get()?.bytes) / KB;
}

function row(work: string, unit: string, floor: number, value: number, atMost: number): Row {
  return { work, unit, cells: [{ floor, value, score: value / floor }], target: { atMost } };
}

/** A tool loop by `previous_response_id`. Each call of the result is one more round. */
function loopOn(gateway: Server): () => Promise<void> {
  let last: Response | undefined;
  return async () => {
    const input =
      last?.output.map(({ call_id }) => ({
        type: "function_call_output",
        call_id,
        output: "Some text. ".repeat(20),
      })) ?? JSON.stringify({ tag: "loop", steps: times(ROUNDS + 1, () => 1) });
    const body = { instructions: INSTRUCTIONS, tools: TOOLS, input, previous_response_id: last?.id };
    last = await post<Response>(gateway, "/v1/responses", body);
  };
}

export async function* chains(bench: Upstream): AsyncIterable<Row> {
  await using gateway = await startWithDatabase(bench);
  const cpuOf = async (rounds: number, loop: () => Promise<void>): Promise<number> => {
    const before = await gateway.ask("cpu");
    for (let round = 0; round < rounds; round++) await loop();
    return ((await gateway.ask("cpu")) - before) / rounds;
  };
  const [long, short] = [loopOn(gateway), loopOn(gateway)];
  await cpuOf(1, long);
  const firstKb = storedKb(gateway.database);
  await cpuOf(379, long);
  const eachKb = (storedKb(gateway.database) - firstKb) / 379;
  await cpuOf(20, short);
  const [early, late]: [number[], number[]] = [[], []];
  for (let turn = 0; turn < 8; turn++) {
    early.push(await cpuOf(5, short));
    late.push(await cpuOf(5, long));
  }
  yield row(
    "Round 400 of a `previous_response_id` loop, against round 40",
    "ms of CPU",
    median(early),
    median(late),
    2,
  );
  yield row("What a later round stores, against the first", "kB", firstKb, eachKb, 0.05);
}

export async function* clock(bench: Upstream): AsyncIterable<Row> {
  await using gateway = await startWithDatabase(bench);
  const messages: object[] = [];
  for (let turn = 0; turn < 120; turn++) {
    messages.push({ role: "user", content: `${JSON.stringify({ tag: `t${turn}` })}\n${"Some text. ".repeat(290)}` });
    const body = { messages: [{ role: "system", content: `It is second ${turn}.` }, ...messages] };
    const { choices } = await post<{ choices: [{ message: object }] }>(gateway, "/v1/chat/completions", body);
    messages.push(choices[0].message);
  }
  const chatKb = JSON.stringify(messages).length / KB;
  yield row(
    "Stored for a chat with a clock in its system prompt, against its size",
    "kB",
    chatKb,
    storedKb(gateway.database),
    5,
  );
}

export async function* ledger(bench: Upstream): AsyncIterable<Row> {
  const measure = async (rows: number): Promise<{ pollMs: number; pauseMs: number }> => {
    await using gateway = await startWithDatabase(bench);
    fillLedger(gateway.database, rows);
    const timeToRead = async (path: string): Promise<number> => {
      const started = performance.now();
      const response = await send(gateway.url + path);
      assert.equal(response.statusCode, 200);
      await response.forEach(() => {});
      return performance.now() - started;
    };
    const [polls, checks]: [number[], number[]] = [[], []];
    while (polls.length < 200) polls.push(await timeToRead(`/console/api/requests?conversation=c${polls.length}`));
    let isDone = false;
    const reports = Promise.all(["requests.csv", "usage"].map((path) => timeToRead(`/console/api/${path}`))).then(
      () => {
        isDone = true;
      },
    );
    while (!isDone) checks.push(await timeToRead("/healthz"));
    await reports;
    return { pollMs: median(polls), pauseMs: checks.reduce((most, ms) => Math.max(most, ms)) };
  };
  const [small, large] = [await measure(100_000), await measure(1_000_000)];
  yield row("One conversation of a million entries, against 100,000", "ms", small.pollMs, large.pollMs, 2);
  yield row("The longest `/healthz` while they are exported and summed", "ms", small.pauseMs, large.pauseMs, 3);
}
