// What is stored stays in proportion, and the database holds nothing else up.
import { statSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, onTestFinished, test } from "vitest";
import { DIALECTS, speak, user } from "../support/dialects.ts";
import { KEY, until, useGateway } from "../support/gateway.ts";
import { fillLedger } from "../support/ledger.ts";

const gate = await useGateway();
const file = () => join(gate.dataDir, "caretgate.db");
const chat = speak(gate, DIALECTS[0]);

function otherProcess() {
  const database = new DatabaseSync(file());
  onTestFinished(() => database.close());
  return database;
}

function storedBytes() {
  const sum = (column, table) => `(select total(octet_length(${column})) from ${table})`;
  const all = [sum("data", "blobs"), sum("state", "checkpoints"), sum("record", "responses")].join(" + ");
  return otherProcess().prepare(`select ${all} as bytes`).get().bytes;
}

test("a chat with a clock in its system prompt is stored twice at most", async () => {
  const history = [];
  for (let turn = 0; turn < 20; turn++) {
    history.push(user(`${turn} ${"word ".repeat(2000)}`));
    const reply = await chat.ask(history, { system: `It is ${turn} past nine.` });
    expect(reply.way).toBe(turn === 0 ? "new" : "rebuilt: system_changed");
    history.push(reply);
  }
  const twice = storedBytes();
  await gate.restart({ storage: { retentionMs: 0 } });
  await gate.store.prune();
  await gate.restart();
  await chat.ask(history.slice(0, -1), { system: "It is ten." });
  expect(twice).toBeLessThanOrEqual(2 * storedBytes());
});

test("requests on the side, under another system prompt, do not cost a chat its checkpoint", async () => {
  const history = [user("Hi")];
  for (let turn = 0; turn < 4; turn++) {
    const reply = await chat.ask(history, { system: "Help." });
    expect(reply.way).toBe(turn === 0 ? "new" : "checkpoint");
    history.push(reply);
    await chat.ask([...history, user("Give this a title")], { system: `Write titles, ${turn}.` });
    history.push(user("More"));
  }
});

test("a loop of responses stores its tools and instructions once, and gives them back with each", async () => {
  const instructions = "Be careful. ".repeat(2000);
  const tools = [
    { type: "function", name: "look", description: "Looks. ".repeat(4000), parameters: { type: "object" } },
  ];
  gate.sim.script = async (run) => {
    for (;;) await run.call([{ name: "look", args: { at: Math.random() } }]);
  };
  let response = await gate.openai.responses.create({ model: "sim-plain", instructions, tools, input: "Go" });
  const first = storedBytes();
  for (let round = 0; round < 20; round++) {
    const input = [{ type: "function_call_output", call_id: response.output[0].call_id, output: "Nothing." }];
    const previous_response_id = response.id;
    response = await gate.openai.responses.create({
      model: "sim-plain",
      instructions,
      tools,
      input,
      previous_response_id,
    });
  }
  expect(storedBytes()).toBeLessThan(2 * first);
  expect(await gate.openai.responses.retrieve(response.id)).toEqual(response);
});

test("a chat is answered while another process has the write lock, and is recorded afterwards", async () => {
  const other = otherProcess();
  other.exec("begin immediate");
  const reply = await chat.ask([user("Hi")]);
  expect(await gate.store.ledger.latest({}, 5)).toEqual([]);
  other.exec("commit");
  await until(async () => expect(await gate.store.ledger.latest({}, 5)).toMatchObject([{ outcome: "done" }]));
  expect((await chat.ask([user("Hi"), reply, user("More")])).way).toBe("checkpoint");
});

test("a large ledger is exported whole, is summed, and has an index for conversations", async () => {
  const other = otherProcess();
  fillLedger(other, 100_500);
  const get = (path) => fetch(`${gate.url}/console/api/${path}`, { headers: { authorization: `Bearer ${KEY}` } });
  const lines = (await (await get("requests.csv")).text()).trimEnd().split("\n");
  expect([lines.length, new Set(lines).size]).toEqual([100_501, 100_501]);
  expect(await gate.store.ledger.usage.total({ since: 0 })).toMatchObject({ requests: 100_500 });
  expect((await (await get("requests?conversation=c7")).json()).requests).toHaveLength(10);
  const query = "select * from requests where conversation = ? and owner = ? order by at desc, id desc";
  expect(other.prepare(`explain query plan ${query}`).get().detail).toContain("requests_by_conversation");
});

test.each([
  ["this version", ""],
  ["the first release", "pragma auto_vacuum = none; vacuum"],
])("a lower size cap shrinks a file that %s made", async (_, conversion) => {
  otherProcess().exec(conversion);
  await gate.restart();
  const record = { text: "x".repeat(100_000) };
  for (let n = 0; n < 100; n++) await gate.store.archive("a").put(`r${n}`, n % 10 ? `r${n - 1}` : undefined, record);
  await gate.restart({ storage: { maxBytes: 2_500_000 } });
  await gate.store.prune();
  expect(statSync(file()).size + statSync(`${file()}-wal`).size).toBeLessThan(2_500_000);
  expect(await gate.store.archive("a").chain("r99")).toEqual(Array(10).fill(record));
  expect(otherProcess().prepare("pragma auto_vacuum").get()).toEqual({ auto_vacuum: 2 });
});
