// Clients that change a history before they send it back, and what must not happen to any conversation.
import { describe, expect, test } from "vitest";
import { gatewayPolicy } from "../../src/policy/index.ts";
import { DIALECTS, result, speak, TOOLS, user } from "../support/dialects.ts";
import { until, useGateway } from "../support/gateway.ts";
import { ID_HABITS, withIds, withThinking } from "../support/habits.ts";

const gate = await useGateway();
const { sim } = gate;
const tools = { tools: TOOLS };
const { ask } = speak(gate, DIALECTS[0]);
const states = () => sim.runs.map(({ state }) => state);

/** Makes two rounds of two calls in the first turn, and checks that each call gets its own result. */
function twoRounds() {
  sim.script = async (run) => {
    for (const round of run.history.length > 1 ? [] : [1, 2]) {
      run.text("Looking.");
      const results = await run.call(["a", "b"].map((q) => ({ name: "lookup", args: { q: q + round } })));
      expect(results.map(({ text }) => text)).toEqual([`a${round}`, `b${round}`]);
    }
    run.text("Done.");
  };
}

/** The ways of a tool loop and a follow-up, from a client that sends each history through `rewrite`. */
async function waysOf(client, rewrite) {
  twoRounds();
  const history = [user("Go")];
  const ways = [];
  for (let request = 0; request < 4; request++) {
    const reply = await client(rewrite(history), tools);
    ways.push(reply.way);
    const results = reply.calls.map((call) => result(call, call.input.q));
    history.push(reply, ...(results.length > 0 ? results : [user("And?")]));
  }
  return ways;
}

describe.each(DIALECTS)("in $name, nothing is paid for twice by a client that", (dialect) => {
  const { ask } = speak(gate, dialect);
  const CHEAPEST = ["new", "live", "live", "checkpoint"];

  test.each(dialect === DIALECTS[0] ? Object.keys(ID_HABITS) : ["strips"])("%s our call ids", async (habit) => {
    expect(await waysOf(ask, (history) => withIds(history, habit))).toEqual(CHEAPEST);
    expect(states()).toEqual(["finished", "finished"]);
  });

  test("echoes reasoning in <think> tags", async () => {
    expect(await waysOf(ask, withThinking)).toEqual(CHEAPEST);
  });

  test("drops a reminder once it is answered", async () => {
    const history = [];
    for (const [index, way] of ["new", "checkpoint", "checkpoint"].entries()) {
      const reply = await ask([...history, { ...user(`Step ${index}`), reminder: "Plan only." }]);
      expect(reply.way).toBe(way);
      history.push(user(`Step ${index}`), reply);
    }
    expect(sim.runs.at(-1).prompt.text).toMatch(/^Step 2\s+<system-reminder>/);
  });
});

describe("calls without our ids", () => {
  const answered = (reply) =>
    withIds([user("Go"), reply, ...reply.calls.map((call) => result(call, call.input.q))], "numbers");

  test("go to neither of two runs that made them", async () => {
    twoRounds();
    const [reply] = await Promise.all([ask([user("Go")], tools), ask([user("Go")], tools)]);
    sim.script = (run) => run.text("Rebuilt.");
    expect((await ask(answered(reply), tools)).way).toBe("rebuilt: ambiguous_calls");
    expect(states()).toEqual(["open", "open", "finished"]);
  });

  test("do not go to a run that made others, or to a subagent's parent", async () => {
    twoRounds();
    const reply = await ask([user("Go")], tools);
    sim.script = (run) => run.text("Rebuilt.");
    const other = { ...reply, calls: reply.calls.map((call) => ({ ...call, input: { q: "other" } })) };
    expect((await ask(answered(other), tools)).way).toBe("rebuilt: unknown_history");
    expect((await ask(answered(reply), { ...tools, headers: { "thread-id": "child" } })).text).toBe("Rebuilt.");
    expect((await ask(answered(reply), tools)).way).toBe("live");
  });

  test("do not strand a run that cannot go on", async () => {
    twoRounds();
    const reply = await ask([user("Go")], tools);
    sim.script = (run) => run.text("Rebuilt.");
    expect((await ask(answered(reply), { ...tools, system: "New rules" })).way).toBe("rebuilt: system_changed");
    await until(() => expect(states()).toEqual(["cancelled", "finished"]));
  });
});

describe("a reminder", () => {
  const reminded = (reminder) => ({ ...user("Hi"), reminder });
  const followUp = async (opening) => (await ask([opening, { role: "assistant", text: "Hello." }, user("And?")])).way;

  test("that was changed or added makes a different history", async () => {
    await ask([reminded("Plan only.")]);
    expect(await followUp(reminded("Build now."))).toBe("rebuilt: unknown_history");
    expect(sim.runs.at(-1).shown).not.toContain("Plan only.");
    gate.loseData();
    await gate.restart();
    await ask([user("Hi")]);
    expect(await followUp(reminded("Build now."))).toBe("rebuilt: unknown_history");
  });

  test("of another chat is not seen by one that had none, or that cannot be told from it", async () => {
    await ask([reminded("Red")]);
    await ask([reminded("Blue")]);
    expect(await followUp(user("Hi"))).toBe("rebuilt: unknown_history");
    await ask([user("Hi")]);
    await ask([reminded("Green")]);
    expect(await followUp(user("Hi"))).toBe("checkpoint");
    expect(sim.runs.slice(2).filter(({ shown }) => /And\?/.test(shown) && /Red|Blue|Green/.test(shown)).length).toBe(0);
  });

  test("that is dropped when the user speaks in mid-loop leaves the run live", async () => {
    sim.script = (run) => run.call([{ name: "lookup", args: {} }]);
    const reply = await ask([reminded("Plan only.")], tools);
    expect((await ask([user("Hi"), reply, result(reply.calls[0], "rain"), reminded("Plan only.")], tools)).way).toBe(
      "live",
    );
  });
});

describe("a resumed run that Cursor refuses before any output", () => {
  async function refusedWith(refuse) {
    const history = [user("one"), await ask([user("one")]), user("two")];
    sim.script = (run) => (run.history.length > 1 ? refuse(run) : run.text("Rebuilt."));
    return history;
  }

  test.each(["failed_precondition", "data_loss", "internal", "permission_denied", "resource_exhausted"])(
    "with %s is rebuilt once, and its checkpoint is dropped",
    async (code) => {
      const history = await refusedWith((run) => run.fail(code, "Error"));
      expect(await ask(history)).toMatchObject({ text: "Rebuilt.", way: "rebuilt: checkpoint_lost" });
      expect((await ask(history.with(2, user("other")))).way).toBe("rebuilt: unknown_history");
    },
  );

  test("keeps its checkpoint if the rebuild fails too, and is not rebuilt if the failure is explained", async () => {
    const history = await refusedWith();
    sim.script = (run) => run.fail("internal", "Error");
    await expect(ask(history)).rejects.toThrow("502");
    sim.script = (run) => run.fail("resource_exhausted", "Rate limit exceeded");
    await expect(ask(history)).rejects.toThrow("429");
    expect(sim.runs.length).toBe(4);
    sim.script = (run) => run.text("Back.");
    expect((await ask(history)).way).toBe("checkpoint");
  });
});

test("a follow-up that takes a checkpoint past the window overflows, as its rebuild would", async () => {
  await gate.restart({ models: { contextWindows: { "sim-plain": 1000 } } });
  const half = user("x".repeat(2400));
  await expect(ask([half, await ask([half]), half])).rejects.toThrow("prompt is too long");
});

test("a history that fits can still be summarised from its checkpoint when Cursor counts the window as full", async () => {
  await gate.restart({ models: { contextWindows: { "sim-plain": 1000 } } });
  sim.script = (run) => {
    run.usage = { input: 990, output: 10 };
    run.text("Hello.");
  };
  expect((await ask([user("Hi"), await ask([user("Hi")]), user("Summarise this.")])).way).toBe("checkpoint");
});

describe("a runaway", () => {
  test("is a client that nudges with one message and gets one text back, until it says something else", async () => {
    await gate.restart({ breakers: { dailyTokens: 0, repeatedCalls: 3 } });
    const history = [user("Go on")];
    for (let turn = 0; turn < 2; turn++) history.push(await ask(history), user("Go on"));
    history.push(await ask(history));
    await expect(ask([...history, user("Go on")])).rejects.toThrow("loop");
    await expect(ask([...history, user("Go on"), user("Go on")])).rejects.toThrow("loop");
    expect((await ask([...history, user("Try another way")])).text).toBe("Hello.");
  });

  test("is a model that goes round two calls", async () => {
    await gate.restart({ breakers: { dailyTokens: 0, repeatedCalls: 3 } });
    const history = [user("Go")];
    for (const [index, q] of [..."ababab"].entries()) {
      const call = { id: `c${index}`, name: "lookup", input: { q } };
      history.push({ role: "assistant", text: `Try ${index}.`, calls: [call] }, result(call, "Nothing"));
    }
    await expect(ask(history, tools)).rejects.toThrow("loop");
    expect((await ask(history.slice(0, -2), tools)).text).toBe("Hello.");
  });
});

test.each(DIALECTS)(
  "reasoning that onResponse forbids does not reach a $name client, and the answer does",
  async (dialect) => {
    const onResponse = ({ text }) => (text.includes("PRIVATE KEY") ? "deny" : undefined);
    await gate.restart({ policy: gatewayPolicy({ functions: { onResponse } }) });
    sim.script = (run) => {
      run.think(`The ${run.prompt.text} is in the file.`);
      run.text("I cannot say.");
    };
    const bodyFor = async (text) => (await speak(gate, dialect).post([user(text)])).text();
    expect(await bodyFor("PRIVATE KEY")).toMatch(/^(?!.*PRIVATE KEY).*I cannot say/s);
    expect(await bodyFor("recipe")).toContain("The recipe is in the file.");
  },
);
