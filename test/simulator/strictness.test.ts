import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { Code, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";
import { afterEach, beforeEach, expect, test } from "vitest";
import { type Simulator, startSimulator } from "../../src/simulator/index.ts";
import { ConversationStateSchema } from "../../src/wire/gen/agent/v1/conversation_pb.ts";
import { AgentClientMessageSchema, AgentService } from "../../src/wire/gen/agent/v1/service_pb.ts";
import { BidiService } from "../../src/wire/gen/aiserver/v1/bidi_pb.ts";
import { BareClient, bearerFor, runRequest } from "./bare-client.ts";

let sim: Simulator;
let client: BareClient;
beforeEach(async () => {
  sim = await startSimulator();
  client = new BareClient();
});
afterEach(() => sim.close());

const user = (text) => ({ role: "user", content: [{ type: "text", text }] });
const users = (count) => Array.from({ length: count }, (_, index) => user(`${index}`));
const tools = (count) => Array.from({ length: count }, (_, index) => ({ name: `p-${index}`, toolName: `${index}` }));
const failsWith = (code, request) => expect(client.turn(sim, request)).rejects.toMatchObject({ code });

test("a bad bearer and an unknown model are refused", async () => {
  await failsWith(Code.Unauthenticated, { headers: { authorization: "Bearer key" } });
  await failsWith(Code.NotFound, { model: "nothing" });
});

test.each([
  ["sim-sparse", [{ id: "effort", value: "max" }]],
  ["claude-opus-4-5", [{ id: "effort", value: "low" }]],
  ["auto-smart", []],
])("%s with %j is no listed variant, and is refused", async (model, parameters) => {
  await expect(client.turn(sim, { model, parameters })).rejects.toMatchObject({
    code: Code.InvalidArgument,
    rawMessage: "Invalid parameters for registry model",
  });
});

test("the limits on text, seeded messages and tools hold exactly", async () => {
  await client.turn(sim, { text: "x".repeat(1_000_000), state: client.seed(users(207)), tools: tools(330) });
  await failsWith(Code.InvalidArgument, { text: "é".repeat(500_001) });
  await failsWith(Code.InvalidArgument, { state: client.seed([user("x".repeat(1_000_001))]) });
  await failsWith(Code.InvalidArgument, { state: client.seed(users(208)) });
  await failsWith(Code.ResourceExhausted, { tools: tools(331) });
});

test("a conversation that grew to 500 rounds can be resumed", async () => {
  sim.script = async (run) => {
    while (run.history.length < 1000) await run.call([{ name: "0" }]);
  };
  await client.turn(sim, { state: await client.turn(sim, { tools: tools(1) }) });
  expect(sim.runs[1].history).toHaveLength(1002);
});

test("a seeded history, with a large image, is shown and can be carried on", async () => {
  const data = Buffer.alloc(2_000_000, 1);
  const image = { type: "image", image: `data:image/png;base64,${data.toString("base64")}`, mediaType: "image/png" };
  const call = { toolCallId: "c", toolName: "t" };
  const state = client.seed([
    { role: "system", content: "Be brief." },
    { role: "user", content: [image] },
    { role: "assistant", content: [{ type: "tool-call", ...call, args: { n: 1 } }] },
    { role: "tool", id: "c", content: [{ type: "tool-result", ...call, result: "42" }] },
  ]);
  sim.script = () => {};
  await client.turn(sim, { state, resume: true });
  const [system, picture, ...rest] = sim.runs[0].history;
  expect(picture.images[0].data.equals(data)).toBe(true);
  expect([system, ...rest]).toEqual([
    { role: "system", text: "Be brief." },
    { role: "assistant", text: "", calls: [{ id: "c", name: "t", args: { n: 1 } }] },
    { role: "tool", callId: "c", name: "t", text: "42", images: [], isError: false },
  ]);
  await failsWith(Code.InvalidArgument, { state: client.seed([{ role: "user", content: "A bare string" }]) });
});

test("a checkpoint needs its blobs, unaltered", async () => {
  const state = await client.turn(sim);
  for (const name of client.blobs.keys()) client.blobs.set(name, Buffer.from(JSON.stringify(user("Forged"))));
  await failsWith(Code.InvalidArgument, { state });
  client.blobs.clear();
  await failsWith(Code.NotFound, { state });
});

test("a checkpoint outlives the simulator, until conversations are forgotten", async () => {
  sim.script = (run) => Object.assign(run, { usage: { input: 70, output: 7 }, window: 1000 });
  const state = await client.turn(sim, { text: "Remember me" });
  expect(fromBinary(ConversationStateSchema, state).tokenDetails).toMatchObject({ usedTokens: 77, maxTokens: 1000 });
  await sim.close();
  sim = await startSimulator();
  await client.turn(sim, { state });
  expect(sim.runs[0].shown).toContain("Remember me");
  sim.forgetConversations();
  await failsWith(Code.NotFound, { state });
  await client.turn(sim, { state: await client.turn(sim) });
});

test("heartbeats go on while the model is silent", async () => {
  const third = Promise.withResolvers();
  let heartbeats = 0;
  sim.heartbeatMs = 5;
  sim.script = () => third.promise;
  await client.turn(sim, {
    onUpdate: (update) => update.case === "heartbeat" && ++heartbeats === 3 && third.resolve(),
  });
  expect(sim.runs[0].state).toBe("finished");
});

test("a script that awaits its deltas stays close to a client that reads slowly", async () => {
  let lead = 0;
  let greatestLead = 0;
  sim.script = async (run) => {
    for (let count = 0; count < 3000; count++) {
      greatestLead = Math.max(greatestLead, ++lead);
      await run.think("x".repeat(1000));
    }
  };
  await client.turn(sim, { onUpdate: () => lead-- });
  expect(greatestLead).toBeLessThan(1000);
});

test("an unknown query that gets an empty answer counts as refused", async () => {
  sim.script = async (run) => run.text(JSON.stringify(await run.query("unknown")));
  await client.turn(sim);
  expect(sim.runs[0].shown).toContain('"refused":true');
});

test("appends are put in order, even ahead of their stream", async () => {
  const transport = createConnectTransport({ baseUrl: sim.url, httpVersion: "1.1" });
  const options = { headers: await bearerFor(sim) };
  const append = (appendSeqno, message) => {
    const dataBinary = toBinary(AgentClientMessageSchema, create(AgentClientMessageSchema, message));
    return createClient(BidiService, transport).bidiAppend(
      { requestId: { requestId: "r" }, appendSeqno, dataBinary },
      options,
    );
  };
  sim.script = (run) => run.stall();
  await append(1n, { message: { case: "action", value: { action: { case: "cancel", value: {} } } } });
  await append(0n, runRequest({ text: "First" }));
  const stream = createClient(AgentService, transport).runSSE({ requestId: "r" }, options);
  await expect(Array.fromAsync(stream)).rejects.toMatchObject({ code: Code.Canceled });
  expect(sim.runs).toMatchObject([{ state: "cancelled", prompt: { text: "First" } }]);
});

test("nothing is kept when recording is off", async () => {
  await sim.close();
  sim = await startSimulator({ record: false });
  await client.turn(sim);
  expect([sim.runs, sim.requests]).toEqual([[], []]);
});
