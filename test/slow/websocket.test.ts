import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import { ResponsesWS } from "openai/resources/responses/ws";
import { expect, onTestFinished, test, vi } from "vitest";
import { WebSocketServer } from "ws";
import { hashKey } from "../../src/accounts/keys.ts";
import { SocketStream } from "../../src/server/http/socket-stream.ts";
import { Traffic } from "../../src/server/http/traffic.ts";
import { KEY, until, useGateway } from "../support/gateway.ts";
import { connect } from "../support/socket.ts";

const gate = await useGateway();
const { sim } = gate;
const NOT_FOUND = { type: "error", status: 400, error: { code: "previous_response_not_found" } };

/** Has the model say a word, and then wait until the returned function is called. */
function stall() {
  const { promise, resolve } = Promise.withResolvers();
  sim.script = async (run) => {
    await run.text("First");
    await Promise.race([promise, run.closed]);
    await run.text(" and last.");
  };
  return resolve;
}

test("OpenAI's library gets a response", async () => {
  const socket = new ResponsesWS(gate.openai);
  onTestFinished(() => socket.close());
  socket.send({ type: "response.create", model: "auto", input: "Go" });
  expect((await socket.emitted("response.completed")).response.output[0].content[0].text).toBe("Hello.");
});

test("requests sent together are answered in order, each with its own label and numbering", async () => {
  const { send, read } = await connect(gate.url);
  for (const stream_id of ["a", "b"]) send({ input: "Go", stream_id });
  for (const label of ["a", "b"]) {
    const events = await read();
    expect(events.map((event) => [event.stream_id, event.sequence_number])).toEqual(events.map((_, n) => [label, n]));
  }
});

test("another connection can continue only what was stored", async () => {
  const [first, second] = [await connect(gate.url), await connect(gate.url)];
  const stored = await first.ask({ input: "Heron", store: true });
  const unstored = await first.ask({ input: "Go" });
  expect(await second.ask({ input: "More", previous_response_id: unstored.id })).toMatchObject(NOT_FOUND);
  const { id } = await second.ask({ input: "Egret", previous_response_id: stored.id });
  await second.ask({ input: "More", previous_response_id: id });
  expect(sim.runs.at(-1).shown).toMatch(/Heron.*Egret.*More/s);
});

test("a continuation that fails cannot be tried again", async () => {
  const { ask } = await connect(gate.url);
  const { id: previous_response_id } = await ask({ input: "Go" });
  const input = [{ type: "function_call_output", call_id: "call_never", output: "?" }];
  expect(await ask({ input, previous_response_id })).toMatchObject({
    status: 400,
    error: { param: "input[0].call_id" },
  });
  expect(await ask({ input: "Go", previous_response_id })).toMatchObject(NOT_FOUND);
});

test("a failure in mid-response ends with one event, so the next request reads its own answer", async () => {
  const { ask } = await connect(gate.url);
  sim.script = async (run) => {
    await run.text("First");
    run.fail("internal", "Something broke.");
  };
  expect(await ask({ input: "Go" })).toMatchObject({ status: "failed", error: { code: "server_error" } });
  sim.script = (run) => run.text("Second.");
  expect(await ask({ input: "Again" })).toMatchObject({ output: [{ content: [{ text: "Second." }] }] });
});

test("bad messages and steering are refused, and the connection goes on", async () => {
  const { socket, ask, next } = await connect(gate.url);
  const { id } = await ask({ input: "Go" });
  socket.send("{");
  expect((await next()).error.message).toContain("not valid JSON");
  expect((await ask({ type: "response.dance" })).error.message).toBe("type: must be response.create");
  expect(await ask({ input: "Go", model: "none-such" })).toMatchObject({ status: 404 });
  const steer = { previous_response_id: id, input: "Left" };
  socket.send(JSON.stringify({ type: "response.steer", ...steer }));
  expect(await next()).toMatchObject({
    steer,
    error: { code: "steering_not_supported" },
  });
  expect((await ask({ type: "response.steer", ...steer })).error.code).toBe("invalid_input");
  expect(await ask({ input: "More", previous_response_id: id })).toMatchObject({ status: "completed" });
});

test("the output of a call of an unknown kind does not fail a continuation", async () => {
  const { ask } = await connect(gate.url);
  const { id } = await ask({ input: "Go" });
  const input = [
    { type: "local_shell_call", call_id: "c1" },
    { type: "function_call_output", call_id: "c1", output: "plum" },
  ];
  expect(await ask({ input, previous_response_id: id })).toMatchObject({ status: "completed" });
  expect(gate.sim.runs.at(-1).shown).toContain("plum");
});

test("an upgrade needs a key, and is refused to a page from another origin", async () => {
  await expect(connect(gate.url, { authorization: "Bearer wrong" })).rejects.toThrow("401");
  for (const origin of ["https://page.example", "null"])
    await expect(connect(gate.url, { origin })).rejects.toThrow("403");
  const { ask } = await connect(gate.url, { origin: gate.url });
  expect(await ask({ input: "Go" })).toMatchObject({ status: "completed" });
});

test("an offer of HTTP/2 does not disturb a POST, and a plain GET is told to upgrade", async () => {
  const authorization = `Bearer ${KEY}`;
  const headers = { authorization, connection: "Upgrade", upgrade: "h2c" };
  const posted = request(`${gate.url}/v1/responses`, { method: "POST", headers });
  const [response] = await once(posted.end(JSON.stringify({ model: "auto", input: "Go" })), "response");
  expect(await text(response)).toContain("Hello.");
  expect((await fetch(`${gate.url}/v1/responses`, { headers: { authorization } })).status).toBe(426);
});

test("each message meets its sender's rate limit, and a revoked key ends the connection", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  await gate.store.users.add({ name: "ada", requestsPerMinute: 1, dailyTokens: 0 }, hashKey("adas-key"));
  const { ask, closed } = await connect(gate.url, { authorization: "Bearer adas-key" });
  expect(await ask({ generate: false })).toMatchObject({ status: "completed" });
  expect(await ask({ input: "Go" })).toMatchObject({ status: 429, headers: { "retry-after": expect.any(String) } });
  await gate.store.users.update("ada", { keyHash: hashKey("another") });
  expect(await ask({ input: "Go" })).toMatchObject({ status: 401 });
  expect([await closed, sim.runs]).toEqual([1008, []]);
});

test("a message over the size limit, or too many waiting, ends the connection", async () => {
  const large = await connect(gate.url);
  large.socket.send(Buffer.alloc(64 * 1024 * 1024 + 1));
  expect(await large.closed).toBe(1009);
  stall();
  const eager = await connect(gate.url);
  for (let count = 0; count < 65; count++) eager.send({ input: "Go" });
  expect(await eager.closed).toBe(1013);
});

test("a silent response is kept alive, and closing cancels its run and those waiting", async () => {
  await gate.restart({ server: { streamTiming: { holdMs: 60_000, keepAliveMs: 5 } } });
  stall();
  const { socket, send, next } = await connect(gate.url);
  send({ input: "Go" });
  send({ input: "And again" });
  while ((await next()).type !== "response.output_text.delta");
  expect((await next()).type).toBe("response.in_progress");
  socket.close();
  await until(async () => expect(await gate.store.ledger.latest({}, 9)).toMatchObject([{ outcome: "cancelled" }]));
  await until(() => expect(sim.runs.map(({ state }) => state)).toEqual(["cancelled"]));
});

test.for(["resume", "terminate"])(
  "a client that does not read holds the writer back until it does %s",
  async (action) => {
    const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
    await once(server, "listening");
    const accepted = once(server, "connection");
    const { socket } = await connect(`http://127.0.0.1:${server.address().port}`);
    const stream = new SocketStream((await accepted)[0], { open: () => "", keepAlive: () => "" });
    onTestFinished(() => {
      stream.end();
      server.close();
    });
    socket.pause();
    expect(stream.write("short\n")).toBeUndefined();
    const backlog = stream.write(`${"x".repeat(50_000_000)}\n`);
    expect(await Promise.race([backlog, setImmediate("held")])).toBe("held");
    socket[action]();
    await backlog;
  },
);

test("draining lets a response finish, and refuses the next", async () => {
  const traffic = new Traffic();
  await gate.restart({ server: { traffic } });
  const goOn = stall();
  const { send, next, read, ask, closed } = await connect(gate.url);
  send({ input: "Go" });
  await next();
  const drained = traffic.drain().then(() => gate.store.ledger.latest({}, 9));
  await expect(connect(gate.url)).rejects.toThrow("503");
  goOn();
  expect(await drained).toMatchObject([{ outcome: "done" }]);
  expect((await read()).at(-1).type).toBe("response.completed");
  expect(await ask({ input: "Go" })).toMatchObject({ status: 503 });
  expect(await closed).toBe(1013);
});

test("stopping the gateway closes idle connections", async () => {
  const { closed } = await connect(gate.url);
  await gate.restart();
  expect(await closed).toBe(1001);
});

test("a connection ends after an hour, and says why", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  const { next, closed } = await connect(gate.url);
  vi.advanceTimersByTime(60 * 60_000);
  vi.useRealTimers();
  expect((await next()).error.code).toBe("websocket_connection_limit_reached");
  expect(await closed).toBe(1000);
});
