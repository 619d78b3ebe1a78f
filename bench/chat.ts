// The load: a client that times each request from its first byte out to its last byte in, and then checks the reply.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { Agent, type IncomingMessage, request } from "node:http";
import type { Tool } from "../src/core/transcript.ts";
import type { Call, Dialect, Reply } from "./dialects.ts";
import { GATEWAY_KEY, type Server } from "./processes.ts";

/** A prompt: the model makes as many calls in each step as `steps` says, and then writes `deltas` pieces of text. */
export interface Order {
  readonly tag: string;
  readonly steps?: readonly number[];
  readonly deltas?: number;
}

export interface Subject {
  readonly server: Server;
  readonly dialect: Dialect;
  readonly isRelay: boolean;
}

const TOOLS: readonly Tool[] = Array.from({ length: 8 }, (_, index) => ({
  name: `read_${index}`,
  description: "Reads a file in the workspace, and gives its text. ".repeat(4),
  inputSchema: {
    type: "object",
    properties: { path: { type: "string", description: "The file's path." }, of: { type: "integer" } },
    required: ["path"],
  },
}));
const SOURCE_LINE = '  if (entry.kind === "file") total += await sizeOf(entry.path);\n';
const agent = new Agent({ keepAlive: true });

export function send(url: string, body?: Buffer, headers: object = {}): Promise<IncomingMessage> {
  const options = { agent, method: body ? "POST" : "GET", headers: { "x-api-key": GATEWAY_KEY, ...headers } };
  return new Promise((resolve, reject) => request(url, options, resolve).on("error", reject).end(body));
}

export function dataOf(events: string): string[] {
  return events.split("\n").flatMap((line) => (line.startsWith("data: ") ? [line.slice(6)] : []));
}

/** The text that follows the model's first delta. */
export function counting(deltas: number): string {
  return Array.from({ length: deltas - 1 }, (_, index) => ` ${index + 1}`).join("");
}

/** One conversation. Its methods give the milliseconds that their request took. */
export class Chat {
  /** That of the last request. */
  body: Buffer = Buffer.alloc(0);
  readonly #subject: Subject;
  readonly #history: object[] = [];
  #order: Required<Order> = { tag: "", steps: [], deltas: 0 };
  #calls: readonly Call[] = [];
  #asked = 0;
  #step = 0;

  constructor(subject: Subject) {
    this.#subject = subject;
  }

  ask({ steps = [], deltas = 10 }: Omit<Order, "tag"> = {}): Promise<number> {
    this.#order = { tag: randomUUID(), steps, deltas };
    this.#step = 0;
    this.#history.push({ role: "user", content: JSON.stringify(this.#order) });
    return this.#request(this.#asked++ === 0 ? "new" : "checkpoint");
  }

  /** Gives each open call a result of about this size. */
  answer(bytes = 256): Promise<number> {
    const source = SOURCE_LINE.repeat(bytes / SOURCE_LINE.length);
    const resultOf = (call: Call): string => `${JSON.parse(call.arguments).path}\n${source}`;
    this.#history.push(...this.#subject.dialect.step(this.#calls, resultOf));
    this.#step++;
    return this.#request("live");
  }

  async #request(way: string): Promise<number> {
    const { server, dialect, isRelay } = this.#subject;
    const tools = this.#order.steps.length > 0 ? TOOLS : [];
    const fields = dialect.body("Answer briefly.", this.#history, tools);
    this.body = Buffer.from(JSON.stringify({ model: "sim-plain", stream: true, ...fields }));

    const chunks: Buffer[] = [];
    const started = performance.now();
    const response = await send(server.url + dialect.path, this.body);
    await once(
      response.on("data", (chunk) => chunks.push(chunk)),
      "end",
    );
    const elapsed = performance.now() - started;

    const events = Buffer.concat(chunks).toString();
    assert.equal(response.statusCode, 200, events);
    if (!isRelay) assert.equal(response.headers["x-caretgate-continuation"], way);
    const reply: Reply = { deltas: [], calls: [] };
    for (const data of dataOf(events)) dialect.read(data, reply);
    this.#take(reply, tools.length);
    return elapsed;
  }

  #take(reply: Reply, tools: number): void {
    const { tag, steps, deltas } = this.#order;
    const paths = Array.from({ length: steps[this.#step] ?? 0 }, (_, index) => `${tag}/${this.#step}/${index}`);
    assert.deepEqual(reply.calls.map((call) => JSON.parse(call.arguments).path).sort(), paths.sort());
    this.#calls = reply.calls;
    if (paths.length > 0) return;

    const read = steps.reduce((sum, calls) => sum + calls, 0);
    const content = reply.deltas.join("");
    assert.equal(content, `${tag}: 1 rules, ${tools} tools, ${this.#asked} asked, ${read} read.${counting(deltas)}`);
    assert.equal(reply.deltas.length, deltas);
    this.#history.push({ role: "assistant", content });
  }
}
