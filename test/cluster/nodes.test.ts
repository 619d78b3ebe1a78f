// Two real gateway processes on one PostgreSQL database.
import { readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import Anthropic from "@anthropic-ai/sdk";
import { execa } from "execa";
import OpenAI from "openai";
import { expect, onTestFinished, test, vi } from "vitest";
import { startSimulator } from "../../src/simulator/index.ts";
import { NOTE, sessionsClient, toolFile } from "../support/agents.ts";
import { BIN, isolated, serve } from "../support/command.ts";
import { DIALECTS, result, speak, TOOLS, user } from "../support/dialects.ts";
import { PNG_URL, until } from "../support/gateway.ts";
import { tree } from "../support/tree.ts";
import { usePostgres } from "./postgres.ts";

const postgres = await usePostgres();
const tools = { tools: TOOLS };
const apiKey = "gateway-key";
const AGENTS = {
  "plain/instructions.md": "Be brief.",
  "careful/instructions.md": "Take care.",
  "careful/tools/note.ts": toolFile(NOTE, "needsApproval: true,"),
};

/** Looks things up until it has been shown ten results, notes once if it can, and waits for `gate` on "Wait". */
async function startCluster(agents = AGENTS) {
  const gate = Promise.withResolvers();
  const sim = await startSimulator({
    async script(run) {
      const has = (tool) => run.tools.some(({ name }) => name === tool);
      while (has("lookup") && !run.shown.includes("result-9")) await run.call([{ name: "lookup", args: {} }]);
      if (has("note") && !run.shown.includes("noted")) await run.call([{ name: "note", args: { text: "once" } }]);
      run.text("Done");
      if (/Wait(\n.*\n\n.*)?$/.test(run.prompt.text)) await Promise.race([gate.promise, run.stall()]);
      run.text(".");
    },
  });
  onTestFinished(() => sim.close());
  const env = {
    CURSOR_BACKEND_URL: sim.url,
    CURSOR_API_KEY: "cursor-key",
    CARETGATE_API_KEY: apiKey,
    CARETGATE_SECRET: "a secret for tests",
    CARETGATE_AGENTS: tree(agents),
    CARETGATE_MODELS_PRICES: "{sim-plain: {input: 10, output: 0}}",
    // A closed port. Nodes reach each other directly, even where Node itself is told to use a proxy.
    HTTP_PROXY: "http://127.0.0.1:1",
    NODE_USE_ENV_PROXY: "1",
  };
  const url = await postgres.newDatabase();
  const startNode = async () => {
    const { child, baseUrl } = await serve(["--database-url", url], env);
    const origin = new URL(baseUrl).origin;
    const as = (apiKey) => {
      const openai = new OpenAI({ baseURL: baseUrl, apiKey, maxRetries: 0 });
      return { openai, api: sessionsClient({ url: origin, apiKey }), ...speak({ openai }, DIALECTS[0]) };
    };
    const health = async () => (await fetch(`${origin}/healthz`)).status;
    return { child, origin, as, health, ...as(apiKey) };
  };
  const manage =
    (command) =>
    (args, input = "") =>
      execa(process.execPath, [BIN, command, ...args, "--database-url", url], {
        ...isolated(env),
        stdin: undefined,
        input,
      });
  return {
    sim,
    gate,
    users: manage("users"),
    keys: manage("keys"),
    nodes: await Promise.all([startNode(), startNode()]),
  };
}

async function kill({ child }) {
  child.kill("SIGKILL");
  await child;
}

/** Plays rounds of a tool loop on `history`, on each of `nodes` in turn. Gives the way of each request. */
async function rounds(history, count, nodes) {
  const ways = [];
  for (let round = 0; round < count; round++) {
    const reply = await nodes[round % nodes.length].ask(history, tools);
    const answered = history.filter(({ role }) => role === "tool").length;
    history.push(reply, ...reply.calls.map((call) => result(call, `result-${answered}`)));
    ways.push(reply.way);
  }
  return ways;
}

const notesOf = async (api, turn) => readFileSync(join((await api.session(turn)).workspace, "notes.txt"), "utf8");

test("with requests alternating, a ten-round loop stays on one run, and stored state works from either node", async () => {
  const { sim, nodes } = await startCluster();
  const [a, b] = nodes;
  const history = [user("Go \0 on")];
  expect(await rounds(history, 11, nodes)).toEqual(["new", ...Array(10).fill("live")]);
  expect(sim.runs).toHaveLength(1);
  expect((await b.ask([...history, user("More")], tools)).way).toBe("checkpoint");
  expect(sim.runs[1].history[0].text).toBe("Go \0 on");

  const loop = [user("Streamed")];
  await rounds(loop, 1, [a]);
  expect((await b.stream(loop, tools)).calls).toHaveLength(1);
  expect(sim.runs).toHaveLength(3);

  const { id } = await a.openai.responses.create({ model: "auto", input: "One \0" });
  await b.openai.responses.create({ model: "auto", input: "Two", previous_response_id: id });
  expect(sim.runs.at(-1).history.map(({ text }) => text)).toEqual(["One \0", "Done.", "Two", "Done."]);
});

test("a request whose model and method are in its URL reaches the node that holds its run", async () => {
  const { sim, nodes } = await startCluster();
  const [a, b] = nodes.map((node) => speak(node, DIALECTS[3]));
  const history = [user("Go")];
  expect(await rounds(history, 3, [a, b])).toEqual(["new", "live", "live"]);
  expect((await b.stream(history, tools)).calls).toHaveLength(1);
  expect(sim.runs).toHaveLength(1);
});

test("a node checks who passes it a request, and whose run that is for", async () => {
  const { sim, nodes, users } = await startCluster();
  const [a, b] = nodes;
  const { stdout: key } = await users(["add", "Member"], "member-cursor-key\r\n");
  expect((await users(["list"])).stdout).toMatch(/member +member +set/);
  const history = [user("Go")];
  await rounds(history, 1, [a]);
  expect((await b.as(key).ask(history, tools)).way).toBe("rebuilt: run_gone");
  expect(sim.runs.map((run) => run.apiKey)).toEqual(["cursor-key", "member-cursor-key"]);

  const headers = { "x-caretgate-peer": `owner req ${Date.now()} nonce signature` };
  expect((await fetch(`${a.origin}/v1/chat/completions`, { method: "POST", headers, body: "{}" })).status).toBe(401);
  expect(await rounds(history, 1, [b])).toEqual(["live"]);

  const { stdout: rotated } = await users(["rotate-key", "member"]);
  await expect(a.as(key).ask([user("Hi")])).rejects.toMatchObject({ status: 401 });
  await b.as(rotated).ask([user("Hi")]);
  await users(["remove", "member"]);
  await until(() => expect(sim.runs[1].state).toBe("cancelled"));
});

test.for([0, 1])("kill -9 of node %i, in mid-loop and during a pending approval, loses nothing", async (victim) => {
  const { sim, nodes } = await startCluster();
  const survivor = nodes[1 - victim];
  const history = [user("Go")];
  await rounds(history, 4, nodes);
  const turn = await nodes[0].api.start("careful");
  const approval = await nodes[1].api.approval(turn);
  const queued = await nodes[1].api.send(turn, "Afterwards \0", { ifBusy: "queue" });

  await kill(nodes[victim]);
  const ways = await rounds(history, 7, [survivor]);
  expect(ways).toEqual([victim === 0 ? "rebuilt: run_gone" : "live", ...Array(6).fill("live")]);
  expect(history.at(-1).text).toBe("Done.");

  await survivor.api.decide(approval, "allow");
  expect((await survivor.api.settled(turn)).outcome).toBe("completed");
  expect((await survivor.api.settled(queued)).outcome).toBe("completed");
  expect(sim.runs.at(-1).prompt.text).toBe("Afterwards \0");
  expect(await notesOf(survivor.api, turn)).toBe("once\n");
});

test("any node interrupts a session, and a frozen node loses its runs and cannot write to its sessions", async () => {
  const { sim, gate, nodes } = await startCluster();
  const [a, b] = nodes;
  const first = await a.api.start("plain", "Wait");
  await b.api.event(first, "text");
  expect(await b.api.post(`/v1/sessions/${first.id}/interrupt`)).toEqual({ interrupted: true });
  await until(() => expect(sim.runs[0].state).toBe("cancelled"));

  const turn = await a.api.start("plain", "Wait");
  await b.api.event(turn, "text");
  const history = [user("Go")];
  await rounds(history, 1, [a]);
  a.child.kill("SIGSTOP");
  const passedOn = rounds(history, 1, [b]);
  onTestFinished(() => a.child.kill("SIGCONT"));
  gate.resolve();
  await vi.waitFor(async () => expect((await b.api.session(turn)).status).toBe("idle"), {
    timeout: 30_000,
    interval: 200,
  });
  expect(await passedOn).toEqual(["rebuilt: run_gone"]);
  const events = await b.api.events(turn);
  a.child.kill("SIGCONT");
  const next = await vi.waitFor(() => a.api.send(turn, "Again"), { timeout: 20_000 });
  expect((await a.api.settled(next)).outcome).toBe("completed");
  expect((await b.api.events(turn)).filter(({ turnId }) => turnId === turn.turnId)).toEqual(events);
});

test("SIGTERM fails readiness, finishes what is in flight and hands sessions over", async () => {
  const { sim, gate, nodes } = await startCluster();
  const [a, b] = nodes;
  const [waiting, running] = [await a.api.start("careful"), await a.api.start("plain", "Wait")];
  const approval = await a.api.approval(waiting);
  const response = a.stream([user("Wait")]);
  await until(() => expect(sim.openRuns).toBe(3));

  a.child.kill("SIGTERM");
  await until(async () => expect(await a.health()).toBe(503));
  await until(() => expect(sim.openRuns).toBe(2));
  await b.api.decide(approval, "allow");
  expect((await b.api.settled(waiting)).outcome).toBe("completed");
  gate.resolve();
  expect((await response).text).toBe("Done.");
  expect(await b.api.settled(running)).toMatchObject({ outcome: "completed", text: "Done." });
  expect((await a.child).exitCode).toBe(0);
});

test("an outage of PostgreSQL gives 503s, and the loop and the approval go on after its restart", async () => {
  const { sim, nodes } = await startCluster();
  const [a, b] = nodes;
  const history = [user("Go")];
  await rounds(history, 2, nodes);
  const turn = await a.api.start("careful");
  const approval = await b.api.approval(turn);

  await postgres.stop();
  try {
    await until(async () => expect([await a.health(), await b.health()]).toEqual([503, 503]));
    await expect(b.ask(history, tools)).rejects.toMatchObject({ status: 503 });
    await expect(a.api.session(turn)).rejects.toThrow("503");
  } finally {
    await postgres.start();
  }
  await until(async () => expect([await a.health(), await b.health()]).toEqual([200, 200]));
  expect(await rounds(history, 2, [b, a])).toEqual(["live", "live"]);
  await b.api.decide(approval, "allow");
  expect((await b.api.settled(turn)).outcome).toBe("completed");
  expect([sim.runs.length, await notesOf(a.api, turn)]).toEqual([2, "once\n"]);
});

test("a schedule fires once, and a node without the workspace says that it needs a shared volume", async () => {
  const schedules = [{ cron: "*/2 * * * * *", message: "Tick", key: "ticks" }];
  const periodOf = (time) => Math.floor(time / 2000);
  const began = periodOf(Date.now());
  const { nodes } = await startCluster({
    ...AGENTS,
    "plain/agent.ts": `export default ${JSON.stringify({ schedules })}`,
  });
  const { api } = nodes[0];
  // By then, two nodes that both fired would have made more firings than were due, however long they took to start.
  const enough = 2 * periodOf(Date.now()) - began + 3;
  const { session, ticks } = await vi.waitFor(
    async () => {
      const [session] = (await api.get("/v1/sessions")).sessions;
      const ticks = (await api.events(session)).filter(({ type }) => type === "turn.queued");
      expect(periodOf(ticks.at(-1).at)).toBeGreaterThanOrEqual(enough);
      return { session, ticks };
    },
    { timeout: 120_000, interval: 200 },
  );
  // A timer can be late, but never early.
  expect(ticks.length).toBeLessThanOrEqual(periodOf(ticks.at(-1).at) - began);

  renameSync(session.workspace, `${session.workspace}-elsewhere`);
  const { error } = await api.settled(await api.send(session, "Hello", { ifBusy: "queue" }));
  expect(error.message).toContain("volume that all of them share");
});

test("a loop that asks for a million tokens in a header stays on its run through another node", async () => {
  const { sim, nodes } = await startCluster();
  const messages = [{ role: "user", content: "Go" }];
  for (const { origin } of nodes) {
    const { content } = await new Anthropic({ baseURL: origin, apiKey, maxRetries: 0 }).beta.messages.create({
      model: "opus",
      max_tokens: 100,
      betas: ["context-1m-2025-08-07"],
      tools: [{ name: "lookup", input_schema: { type: "object" } }],
      messages,
    });
    const answer = { type: "tool_result", tool_use_id: content[0].id, content: "Found." };
    messages.push({ role: "assistant", content }, { role: "user", content: [answer] });
  }
  expect(sim.runs.map((run) => run.window)).toEqual([1_000_000]);
});

test("a named key's budget holds over both nodes, also for forwarded requests, and its removal at once", async () => {
  const { sim, keys, nodes } = await startCluster();
  sim.script = async (run) => {
    run.usage = { input: 100_000, output: 1 };
    for (;;) await run.call([{ name: "lookup", args: {} }]);
  };
  const { stdout: key } = await keys(["add", "tool", "--daily-dollars", "3.5"]);
  const clients = nodes.map((node) => node.as(key));
  await expect(rounds([user("Go")], 9, clients)).rejects.toThrow('daily budget of the key "tool"');
  for (const client of clients) await expect(client.ask([user("Hi")])).rejects.toThrow("is spent");
  const [{ today }] = JSON.parse((await keys(["list", "--json"])).stdout);
  expect([Math.round(today.cost), sim.runs.length]).toEqual([4, 1]);

  await keys(["remove", "tool"]);
  for (const client of clients) await expect(client.ask([user("Hi")])).rejects.toMatchObject({ status: 401 });
});

test("a request that both nodes get at once begins one turn, which either can wait for, find and page", async () => {
  const { sim, nodes } = await startCluster();
  const onAll = async (request) => {
    const turns = await Promise.all([...nodes, ...nodes, ...nodes].map(({ api }) => request(api)));
    expect(turns).toEqual(turns.map(() => ({ ...turns[0], outcome: "completed" })));
    return turns[0];
  };
  const turn = await onAll((api) => api.start("plain", "Été", { key: "k", idempotencyKey: "one", wait: true }));
  await onAll((api) => api.send(turn, "Two", { images: [PNG_URL], idempotencyKey: "two", wait: true }));
  expect(sim.runs.map(({ prompt }) => prompt.images.length)).toEqual([0, 1]);
  const { api } = nodes[1];
  await expect(api.send(turn, "Three", { idempotencyKey: "two" })).rejects.toThrow("409");
  expect((await api.get("/v1/sessions?key=k&status=idle&text=éTÉ")).sessions).toMatchObject([{ id: turn.id }]);
  const tail = await api.get(`/v1/sessions/${turn.id}/events?tail=true&limit=1`);
  expect(tail).toMatchObject({ events: [{ type: "turn.settled" }], hasMore: true });
});
