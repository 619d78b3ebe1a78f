import { DatabaseSync } from "node:sqlite";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { DIALECTS, result, speak, TOOLS, user } from "../support/dialects.ts";
import { until, useGateway } from "../support/gateway.ts";

const gate = await useGateway();
const { sim } = gate;
const tools = { tools: TOOLS };
const { ask, post } = speak(gate, DIALECTS[0]);
const lookup = { name: "lookup", args: {} };
const entries = async () => (await gate.store.ledger.latest({}, 100)).toReversed();
const billed = async () =>
  (await entries()).map(({ input_tokens, estimated }) => (estimated ? "estimate" : input_tokens));

async function loop(client, options = tools, answer = () => "same") {
  const history = [user("Go")];
  for (;;) {
    const reply = await client(history, options);
    if (reply.calls.length === 0) return history;
    history.push(reply, ...reply.calls.map((call) => result(call, answer())));
  }
}

function steps(count, calls = [lookup], setUp = () => {}) {
  sim.script = async (run) => {
    run.usage = { input: 100_000, output: 10, cacheRead: 90_000 };
    setUp(run);
    for (let step = 1; step < count; step++) await run.call(calls);
    run.text("Done.");
  };
}

describe("the ledger", () => {
  test("has ten steps of 100,000 tokens as a million, each on its own request", async () => {
    steps(10);
    await loop(ask);
    expect(await billed()).toEqual(Array(10).fill(100_000));
    expect(await gate.store.ledger.usage.by(["model"], { since: 0 })).toMatchObject([
      { model: "sim-plain", requests: 10, new: 1, live: 9, inputTokens: 1e6, cacheReadTokens: 9e5, estimatedTokens: 0 },
    ]);
    const [first, ...later] = await entries();
    expect(first).toMatchObject({
      client: "OpenAI/JS",
      way: "new",
      outcome: "calls",
      first_output_ms: expect.any(Number),
    });
    expect(later.at(-1)).toMatchObject({ way: "live", outcome: "done", conversation: first.conversation });
  });

  test("puts a run's total on its last request, if Cursor reports no steps", async () => {
    steps(3, [lookup], (run) => {
      run.reportsStepUsage = false;
    });
    await loop(ask);
    expect(await billed()).toEqual([0, 0, 300_000]);
  });

  test("bills a step once when its calls are handed over one at a time", async () => {
    steps(2, [lookup, lookup]);
    await loop(ask, { ...tools, parallel: false });
    expect(await billed()).toEqual([100_000, 0, 100_000]);
  });

  test("marks as an estimate a step that Cursor never reported", async () => {
    steps(2);
    await ask([user("Go")], tools);
    expect(await billed()).toEqual(["estimate"]);
  });

  test("has a step of a tool loop on record before it is answered", async () => {
    const goOn = Promise.withResolvers();
    sim.script = async (run) => {
      await run.call([lookup]);
      await goOn.promise;
      await run.call([lookup]);
    };
    const first = await ask([user("Go")], tools);
    const second = ask([user("Go"), first, result(first.calls[0], "found")], tools);
    await until(async () => expect((await entries())[1]).toMatchObject({ outcome: "unfinished", estimated: 1 }));
    goOn.resolve();
    await second;
    expect(await entries()).toMatchObject([{ outcome: "calls" }, { outcome: "calls", way: "live" }]);
  });

  test("moves a step that was on record to the conversation that rebuilds it", async () => {
    sim.script = async (run) => {
      await run.call([lookup]);
      run.text("Prose");
    };
    const first = await ask([user("Go")], tools);
    const history = [user("Go"), first, result(first.calls[0], "found")];
    const second = await ask(history, { ...tools, required: true });
    await ask([...history, second, result(second.calls[0], "found")], tools);
    const [before, rebuilt, after] = await entries();
    expect(rebuilt).toMatchObject({ outcome: "calls", reason: "repair", conversation: after.conversation });
    expect(after.conversation).not.toBe(before.conversation);
  });

  test("bills both runs of a repaired answer", async () => {
    steps(1);
    await expect(ask([user("Go")], { schema: {} })).rejects.toThrow("required format");
    expect(await entries()).toMatchObject([{ outcome: "invalid_output", input_tokens: 200_000 }]);
  });

  test("records refusals at no cost, and a client that left", async () => {
    sim.script = (run) => run.fail("permission_denied", "No");
    await expect(ask([user("Go")])).rejects.toThrow("No");
    await expect(ask([user("Go")], { model: "a private word" })).rejects.toThrow("no model");
    sim.script = async (run) => {
      run.text("Half");
      await run.stall();
    };
    const leave = new AbortController();
    await post([user("Go")], { signal: leave.signal });
    leave.abort();
    await until(async () =>
      expect(await entries()).toMatchObject([
        { outcome: "forbidden", input_tokens: 0, estimated: 0 },
        { outcome: "model_not_found", model: "a private word", way: null },
        { outcome: "cancelled", estimated: 1 },
      ]),
    );
  });

  test("a database that fails costs no reply", async () => {
    const other = new DatabaseSync(`${gate.dataDir}/caretgate.db`);
    other.exec("drop table requests; drop table checkpoints");
    other.close();
    const history = [user("Hi"), await ask([user("Hi")]), user("Again")];
    expect(await ask(history)).toMatchObject({ text: "Hello.", way: "rebuilt: checkpoint_lost" });
    expect(gate.troubles.splice(0)).toHaveLength(5);
  });
});

describe("the breakers", () => {
  test.each(DIALECTS)(
    "end a loop of one call and result, with a status that $name clients do not retry",
    async (dialect) => {
      await gate.restart({ breakers: { dailyTokens: 0, repeatedCalls: 3 } });
      steps(10);
      // Google's library keeps no headers with an error.
      const fetching = vi.spyOn(globalThis, "fetch");
      onTestFinished(() => fetching.mockRestore());
      const error = await loop(speak(gate, dialect).ask).catch((error) => error);
      // The gateway fetches too, when it asks what the run cost.
      const last = fetching.mock.calls.findLastIndex(([url]) => String(url).startsWith(gate.url));
      const headers = error.headers ?? fetching.mock.settledResults[last].value.headers;
      expect(error).toMatchObject({
        status: dialect.name === "messages" ? 403 : 400,
        message: expect.stringContaining("loop"),
      });
      expect(headers.get("x-should-retry")).toBe("false");
      expect((await entries()).map(({ outcome }) => outcome)).toEqual(["calls", "calls", "calls", "breaker"]);
      await until(() => expect(sim.runs[0].state).toBe("cancelled"));
    },
  );

  test("let a poll go on while its result changes, or the user speaks", async () => {
    await gate.restart({ breakers: { dailyTokens: 0, repeatedCalls: 3 } });
    steps(6);
    let polls = 0;
    const history = await loop(ask, tools, () => String(polls++ >> 1));
    const stuck = history.map((message) => (message.role === "tool" ? { ...message, text: "same" } : message));
    await expect(ask(stuck, tools)).rejects.toThrow("loop");
    expect((await ask([...stuck, user("Keep going")], tools)).calls).toHaveLength(1);
  });

  test("end the day when its tokens are spent, also after a restart", async () => {
    const breakers = { dailyTokens: 150_000, repeatedCalls: 0 };
    await gate.restart({ breakers });
    steps(1);
    await ask([user("one")]);
    await ask([user("two")]);
    await gate.restart({ breakers });
    await expect(ask([user("three")])).rejects.toThrow(/400.*budget/);
    expect(sim.runs).toHaveLength(2);
  });
});
