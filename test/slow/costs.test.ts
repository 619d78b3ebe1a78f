// Dollars and budgets on the gateway, in this process.
import { describe, expect, test } from "vitest";
import { hashKey } from "../../src/accounts/keys.ts";
import { NO_LIMITS } from "../../src/accounts/person.ts";
import { DIALECTS, result, speak, TOOLS, user } from "../support/dialects.ts";
import { KEY, until, useGateway } from "../support/gateway.ts";
import { connect } from "../support/socket.ts";

const gate = await useGateway();
const { sim } = gate;
const { ask } = speak(gate, DIALECTS[0]);
const tools = { tools: TOOLS };
/** A step of `steps` costs one dollar. */
const models = { prices: { "sim-plain": { input: 10, output: 0 } } };
const entries = async () => (await gate.store.ledger.latest({}, 1000)).toReversed();
const total = () => gate.store.ledger.usage.total({ since: 0 });
const usageQuestions = () => sim.requests.filter((path) => path.endsWith("/usage"));
const metrics = async () =>
  (await fetch(`${gate.url}/metrics`, { headers: { authorization: `Bearer ${KEY}` } })).text();
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function steps(count, setUp = () => {}) {
  sim.script = async (run) => {
    run.usage = { input: 100_000, output: 10 };
    await setUp(run);
    for (let step = 1; step < count; step++) await run.call([{ name: "lookup", args: { q: String(step) } }]);
    run.text("Done.");
  };
}

async function loop(history = [user("Go")]) {
  for (;;) {
    const reply = await ask(history, tools);
    history.push(reply, ...reply.calls.map((call) => result(call, "found")));
    if (reply.calls.length === 0) return history;
  }
}

async function namedKey(name, allowances = {}) {
  await gate.store.keys.add({ ...NO_LIMITS, ...allowances, owner: "owner", name }, hashKey(name));
  const headers = { authorization: `Bearer ${name}` };
  const send = (body) => gate.post("/v1/chat/completions", body, { headers });
  return { headers, send, chat: (model = "sim-plain") => send({ model, messages: [{ role: "user", content: "Hi" }] }) };
}

describe("Cursor's own figure", () => {
  test("replaces the estimates of each turn that it is for, when it comes", async () => {
    await gate.restart({ models });
    sim.allowsUsage = true;
    steps(2, (run) => {
      run.cost = { rawCostCents: 150, chargedCents: 0 };
    });
    const history = await loop();
    steps(1, (run) => {
      run.cost = { rawCostCents: 20, chargedCents: 25 };
    });
    await loop([...history, user("More")]);
    await until(async () =>
      expect(await entries()).toMatchObject([
        { cost: 0.75, charged: 0, cost_source: "cursor" },
        { cost: 0.75, charged: 0, cost_source: "cursor" },
        { cost: 0.2, charged: 0.25, cost_source: "cursor", way: "checkpoint" },
      ]),
    );
    expect(await gate.store.ledger.spending.since(0, {})).toMatchObject({ dollars: 1.7 });
  });

  test("prices a model that the list does not, and is not taken for a value when use is priced by the request", async () => {
    await gate.restart({ models });
    sim.allowsUsage = true;
    steps(1, (run) => {
      run.cost = { rawCostCents: run.model.id === "default" ? 30 : 0, chargedCents: 4 };
    });
    for (const model of ["auto", "sim-plain"]) await ask([user("Go")], { model });
    await until(async () =>
      expect(await entries()).toMatchObject([
        { cost: 0.3, charged: 0.04, cost_source: "cursor" },
        { cost: 1, charged: 0.04, cost_source: "settings" },
      ]),
    );
    expect(await metrics()).toContain('caretgate_unpriced_tokens{model="default"} 0');
  });

  test("is asked for three times, and then the estimate stands", async () => {
    await gate.restart({ models });
    sim.allowsUsage = true;
    steps(1);
    await ask([user("Go")]);
    await until(() => expect(usageQuestions()).toHaveLength(3));
    await pause(300);
    expect(usageQuestions()).toHaveLength(3);
    expect(await entries()).toMatchObject([{ cost: 1, charged: null, cost_source: "settings" }]);
  });

  test("is not asked for again once the account is refused", async () => {
    await ask([user("One")]);
    await until(() => expect(gate.logged).toEqual([expect.stringContaining("stay estimates")]));
    await ask([user("Two")]);
    await pause(300);
    expect(usageQuestions()).toHaveLength(1);
  });
});

describe("a budget", () => {
  const breakers = (more) => ({ repeatedCalls: 0, ...more });

  test("stops a tool loop between two steps, says what to do, and warns once", async () => {
    await gate.restart({ models, breakers: breakers({ dailyDollars: 100, monthlyDollars: 4.5 }) });
    steps(50);
    await expect(loop()).rejects.toThrow(
      /monthly budget of the gateway is spent. It resets at midnight, as \d{4}-\d\d-01 begins.*breakers.monthlyDollars/,
    );
    expect(Math.round((await total()).cost)).toBe(5);
    await gate.restart({ models, breakers: breakers({ monthlyDollars: 4.5 }) });
    await expect(ask([user("Again")])).rejects.toThrow("is spent");
    expect(gate.logged.filter((line) => line.includes("80%"))).toEqual([expect.stringContaining("$4.00 of $4.50")]);
  });

  test("is overshot by 50 clients at once only by the steps that were under way", async () => {
    await gate.restart({ models, breakers: breakers({ dailyDollars: 120 }) });
    steps(1, (run) => run.delay(20));
    const client = async () => {
      for (;;) await ask([user("Go")]);
    };
    const endings = await Promise.all(Array.from({ length: 50 }, () => client().catch(({ code }) => code)));
    expect(new Set(endings)).toEqual(new Set(["breaker"]));
    const { cost } = await total();
    expect(cost).toBe(sim.runs.length);
    expect(cost).toBeGreaterThanOrEqual(120);
    // The last step to be let through saw at most 119, and each of the 50 clients has at most one under way.
    expect(cost).toBeLessThanOrEqual(119 + 50);
  });

  test("in dollars refuses a model with no price, and one in tokens does not", async () => {
    await gate.restart({ models });
    const [inDollars, inTokens] = [await namedKey("a", { dailyDollars: 5 }), await namedKey("b", { dailyTokens: 1 })];
    const { error } = await (await inDollars.chat("auto")).json();
    expect(error.message).toMatch(/No price is known for auto, so the daily budget of the key "a".*models.prices/);
    expect([(await inTokens.chat("auto")).status, (await inTokens.chat("auto")).status]).toEqual([200, 400]);
    expect(sim.runs).toHaveLength(1);
  });

  test("of one key leaves the others alone", async () => {
    await gate.restart({ models });
    steps(1);
    const [a, b] = [await namedKey("a", { dailyDollars: 1 }), await namedKey("b", { dailyDollars: 1 })];
    await ask([user("As the owner")]);
    expect([(await a.chat()).status, (await b.chat()).status]).toEqual([200, 200]);
    expect((await (await a.chat()).json()).error.message).toContain("`caretgate keys update a --daily-dollars N`");
    await ask([user("As the owner")]);
  });
});

describe("a refused request", () => {
  test("is recorded once in each dialect, under the model that it named", async () => {
    for (const path of [
      "/v1/chat/completions",
      "/v1/responses",
      "/v1/messages",
      "/v1beta/models/named:generateContent",
    ])
      expect((await gate.post(path, { model: "named", tools: "none" })).status).toBe(400);
    await gate.post("/v1/chat/completions", "{not JSON");
    const socket = await connect(gate.url);
    await socket.ask({ model: "named", tools: "none" });
    await socket.ask({ model: "absent", input: "Hi" });
    expect((await entries()).map(({ model, outcome }) => `${model} ${outcome}`).sort()).toEqual([
      "absent model_not_found",
      ...Array(5).fill("named invalid_request"),
      "unknown invalid_request",
    ]);
  });

  test("keeps a model's name short and printable, and out of the metrics", async () => {
    await expect(ask([user("Hi")], { model: `secret\u001b[2J\0${"x".repeat(150)}` })).rejects.toThrow("no model");
    expect(await entries()).toMatchObject([{ model: `secret\uFFFD[2J\uFFFD${"x".repeat(89)}` }]);
    expect(await metrics()).not.toContain("secret");
    expect(await metrics()).toContain('caretgate_requests_total{model="unknown",outcome="model_not_found"} 1');
  });

  test("in a flood is counted, in few entries", async () => {
    const key = await namedKey("flood", { requestsPerMinute: 1 });
    const statuses = [];
    for (let wave = 0; wave < 10; wave++)
      for (const response of await Promise.all(Array.from({ length: 50 }, () => key.chat())))
        statuses.push(response.status);
    const refused = statuses.filter((status) => status === 429).length;
    // The flood may span two clock minutes.
    expect(refused).toBeGreaterThanOrEqual(498);
    await until(async () => expect((await total()).requests).toBe(500));
    expect((await entries()).length).toBeLessThanOrEqual(2 * 32);
    expect(await metrics()).toContain(`outcome="rate_limited"} ${refused}`);
  });
});

test("a named key has only its own models, and is turned away from an open socket once it is removed", async () => {
  const key = await namedKey("narrow", { models: ["haiku"] });
  const { data } = await (await fetch(`${gate.url}/v1/models`, { headers: key.headers })).json();
  expect(data.map(({ id }) => id)).toEqual(["claude-haiku-4-5", "haiku", "haiku-4.5"]);
  expect((await key.chat("sim-plain")).status).toBe(403);
  const socket = await connect(gate.url, key.headers);
  expect(await socket.ask({ model: "haiku", input: "Hi" })).toMatchObject({ status: "completed" });
  await gate.store.keys.remove({ owner: "owner", name: "narrow" });
  expect(await socket.ask({ model: "haiku", input: "Hi" })).toMatchObject({ status: 401 });
  expect((await entries()).slice(0, 2)).toMatchObject([
    { key_name: "narrow" },
    { key_name: "narrow", outcome: "done" },
  ]);
});
