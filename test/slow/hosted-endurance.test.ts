// What a hosted session lives through: long logs, dropped connections and its limits.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { describe, expect, test } from "vitest";
import { NOTE, toolFile, useAgents } from "../support/agents.ts";
import { occurrences } from "../support/gateway.ts";
import { document, isLoading, joined } from "../support/long-history.ts";
import { tree } from "../support/tree.ts";

const { sim, api, agent, dir, dataDir } = await useAgents({
  config: join(tree({ "config.yaml": "breakers: { repeatedCalls: 3 }" }), "config.yaml"),
});
const config = (value) => ({ "agent.ts": `export default ${JSON.stringify(value)}` });
const notesOf = async (turn) => readFileSync(join((await api.session(turn)).workspace, "notes.txt"), "utf8");
const eventsOf = async (turn, type) => (await api.events(turn)).filter((event) => event.type === type);
const ledgerOf = async ({ id }) => (await api.get(`/console/api/requests?conversation=${id}`)).requests.reverse();
const isSummarising = (run) => run.prompt.text.includes("has to be shortened");

describe("an agent that has read twelve files of 90 kB", () => {
  const files = Object.fromEntries(
    Array.from({ length: 12 }, (_, n) => [`files/${n}.txt`, document(`file-${n}`, 90_000)]),
  );

  async function reader({ model = "sim-plain", window = 200_000, stalls = false } = {}) {
    const name = agent({ ...files, ...config({ model }) });
    sim.script = async (run) => {
      run.window = window;
      if (sim.runs.length > 1) return run.text(isLoading(run) ? "OK" : "Hi.");
      for (let n = 0; n < 12; n++) await run.builtin("read", { path: `${n}.txt` });
      run.text("Read.");
      if (stalls) await run.stall();
    };
    const turn = await api.start(name, "Read them all");
    await api.event(turn, stalls ? "text" : "turn.settled");
    return { name, turn };
  }

  async function goesOnCompacted(turn) {
    expect(await api.settled(await api.send(turn, "hi"))).toMatchObject({ outcome: "completed", text: "Hi." });
    const { shown } = sim.runs.at(-1);
    expect(shown.length).toBeLessThan(500_000);
    expect(shown).toMatch(/Read them all.*file-0 line 0 .*left out.*hi/s);
    expect(shown.includes(files["files/11.txt"])).toBe(true);
    expect(await eventsOf(turn, "history.compacted")).toMatchObject([{ method: "outputs" }]);
    const outputs = (await eventsOf(turn, "tool.finished")).map(({ output }) => output);
    expect(outputs.join() === Object.values(files).join()).toBe(true);
    await api.settled(await api.send(turn, "hi again"));
    expect(sim.runs.at(-1).prompt.text).toBe("hi again");
  }

  test("goes on after a message interrupts it", async () => {
    await goesOnCompacted((await reader({ stalls: true })).turn);
  });

  test("goes on after its instructions are edited", async () => {
    const { name, turn } = await reader();
    tree({ "instructions.md": "Be lavish." }, join(dir, name));
    await goesOnCompacted(turn);
  });

  test("goes on after its checkpoint has expired", async () => {
    const { turn } = await reader();
    await api.settled(await api.start("plain"));
    const db = new DatabaseSync(join(dataDir, "caretgate.db"), { timeout: 5000 });
    expect(db.prepare("update threads set used_at = 0 where id = ?").run(turn.id).changes).toBe(1);
    db.close();
    await goesOnCompacted(turn);
  });

  test("is given them whole, on a model that has room for them", async () => {
    const { turn } = await reader({ model: "sim-thinker", window: 1_000_000, stalls: true });
    expect((await api.settled(await api.send(turn, "hi"))).text).toBe("Hi.");
    const shown = joined(sim.runs.at(-1));
    expect(Object.values(files).every((text) => shown.includes(text))).toBe(true);
    expect(await eventsOf(turn, "history.compacted")).toEqual([]);
  });
});

describe("a history that is too long even without tool output", () => {
  const history = Array.from({ length: 40 }, (_, n) => ({
    role: n % 2 ? "assistant" : "user",
    content: document(`message-${n}`, 50_000),
  }));
  const summarising = (summarise) => {
    sim.script = (run) => (isLoading(run) ? run.text("OK") : isSummarising(run) ? summarise(run) : run.text("Hi."));
  };

  test("is summarised a part at a time, and its latest messages stay as they are", async () => {
    summarising((run) =>
      run.text(`Summary of ${run.shown.match(/Summary of [^.]*|message-\d+(?= line 0 )/g).join(" ")}.`),
    );
    const turn = await api.start("plain", "hi", { history });
    expect((await api.settled(turn)).text).toBe("Hi.");
    const { shown } = sim.runs.at(-1);
    expect(history.filter((_, n) => !shown.includes(`message-${n}`))).toEqual([]);
    expect([shown.includes(history[0].content), shown.includes(history[39].content)]).toEqual([false, true]);
    expect(await eventsOf(turn, "history.compacted")).toMatchObject([{ method: "summary" }]);
    expect((await eventsOf(turn, "history.imported")).flatMap(({ messages }) => messages).length).toBe(40);
    expect((await ledgerOf(turn)).filter(({ reason }) => reason === "compacted").length).toBe(
      sim.runs.filter(isSummarising).length + 1,
    );
  });

  test("goes on without a summary if the model will not write one, and waits for one if Cursor is only busy", async () => {
    summarising((run) => run.fail("resource_exhausted", "Rate limit exceeded"));
    const turn = await api.start("plain", "hi", { history });
    expect((await api.settled(turn)).error.code).toBe("rate_limited");
    expect(await eventsOf(turn, "history.compacted")).toEqual([]);
    summarising(() => {});
    expect((await api.settled(await api.send(turn, "again"))).text).toBe("Hi.");
    expect(sim.runs.at(-1).shown).toContain("no longer available");
  });

  test("is not given up for want of a summary while Cursor turns the account down", async () => {
    sim.accountFault = "unsupportedRegion";
    const turn = await api.start(agent(config({ model: "opus" })), "hi", { history });
    expect((await api.settled(turn)).error.code).toBe("forbidden");
    expect(await eventsOf(turn, "history.compacted")).toEqual([]);
  });
});

test.for(["unsupportedRegion", "freePlan"])("a message that met %s is kept for the next turn", async (fault) => {
  sim.accountFault = fault;
  const turn = await api.start(agent(config({ model: "opus" })), "Plan my trip");
  expect((await api.settled(turn)).outcome).toBe("failed");
  sim.accountFault = undefined;
  await api.settled(await api.send(turn, "Try now"));
  expect(sim.runs.at(-1).shown).toMatch(/Plan my trip.*Try now/s);
});

test("long instructions count once against the window, so a short history beside them is kept", async () => {
  sim.script = (run) => run.text(document(`answer-${sim.runs.length}`, 8000));
  const turn = await api.start(agent({ "instructions.md": document("rule", 400_000) }), "one");
  await api.settled(turn);
  await api.settled(await api.send(turn, "two"));
  expect(await eventsOf(turn, "history.compacted")).toEqual([]);
  expect((await ledgerOf(turn)).map(({ way }) => way)).toEqual(["new", "checkpoint"]);
});

describe("an overflow", () => {
  const big = (bytes) => ({ "tools/big.ts": toolFile(`return "head " + "x".repeat(${bytes}) + " tail";`) });
  const tooLong = (run) =>
    run.fail("invalid_argument", "Error", {
      error: 43,
      title: "Conversation too long",
      detail: "Start a new one.",
      retryable: false,
    });

  test("that Cursor reports in mid-turn is compacted away", async () => {
    sim.script = async (run) => {
      if (sim.runs.length === 1) await run.call([{ name: "big" }]);
      return run.shown.length > 60_000 ? tooLong(run) : run.text("Done.");
    };
    const turn = await api.start(agent(big(300_000)));
    expect((await api.settled(turn)).text).toBe("Done.");
    expect(sim.runs.at(-1).shown).toMatch(/head x+\n.*left out.*\nx+ tail/);
  });

  test("that no compaction cures fails the turn, and not the next", async () => {
    sim.script = tooLong;
    const turn = await api.start("plain");
    expect((await api.settled(turn)).error.code).toBe("overflow");
    expect(sim.runs.length).toBe(1);
    sim.script = (run) => run.text("Hi.");
    expect((await api.settled(await api.send(turn, "hi"))).text).toBe("Hi.");
  });

  test("by the newest message alone refuses that message, and costs no history", async () => {
    sim.script = (run) => run.text("Hi.");
    const turn = await api.start("plain", "one");
    await api.settled(turn);
    expect((await api.settled(await api.send(turn, "x".repeat(900_000)))).error.code).toBe("overflow");
    await api.settled(await api.send(turn, "two"));
    expect(sim.runs.map(({ shown }) => shown.endsWith("Hi.\ntwo\nHi."))).toEqual([false, true]);
  });
});

describe("a connection that drops in mid-turn", () => {
  test("is followed by a run that has the log, and no tool runs twice", async () => {
    sim.script = async (run) => {
      if (sim.runs.length > 1) return run.text(" done.");
      await run.call([{ name: "note", args: { text: "once" } }]);
      await run.text("It is");
      await api.event(turn, "text");
      run.reset();
    };
    const turn = await api.start(agent({ "tools/note.ts": toolFile(NOTE) }));
    expect(await api.settled(turn)).toMatchObject({ outcome: "completed", text: "It is done." });
    expect(sim.runs[1].shown).toMatch(/once.*noted.*It is\n.*Continue your last message/s);
    expect(await notesOf(turn)).toBe("once\n");
    expect((await ledgerOf(turn)).map(({ way, outcome }) => `${way} ${outcome}`)).toEqual([
      "new calls",
      "live unavailable",
      "rebuilt done",
    ]);
  });

  test("lets a tool that is under way finish, and the next run gets its result", async () => {
    const waits = `const { existsSync } = await import("node:fs");
      while (!existsSync(ctx.workspace + "/go")) await new Promise((done) => setTimeout(done, 10)); ${NOTE}`;
    sim.script = async (run) => {
      if (sim.runs.length > 1) return run.text("Done.");
      run.startCall({ name: "slow", args: { text: "once" } });
      await api.event(turn, "tool.started");
      run.reset();
    };
    const turn = await api.start(agent({ "tools/slow.ts": toolFile(waits) }));
    await api.event(turn, "usage");
    tree({ go: "" }, (await api.session(turn)).workspace);
    expect((await api.settled(turn)).text).toBe("Done.");
    expect([await notesOf(turn), occurrences(sim.runs[1].shown, "noted")]).toEqual(["once\n", 1]);
  });

  test("in a subagent is gone on from too", async () => {
    sim.script = async (run) => {
      if (sim.runs.length === 1)
        return run.text((await run.call([{ name: "helper", args: { task: "Note it" } }]))[0].text);
      if (sim.runs.length === 3) return run.text(/Note it.*noted/s.test(run.shown) ? "Helped." : "Lost.");
      await run.call([{ name: "note", args: { text: "once" } }]);
      run.reset();
    };
    const helper = { "subagents/helper/instructions.md": "Help.", "subagents/helper/tools/note.ts": toolFile(NOTE) };
    expect((await api.settled(await api.start(agent(helper)))).text).toBe("Helped.");
  });

  test("again and again fails the turn in the end", async () => {
    sim.script = async (run) => {
      await run.call([{ name: "note", args: { text: `run ${sim.runs.length}` } }]);
      run.reset();
    };
    const turn = await api.start(agent({ "tools/note.ts": toolFile(NOTE) }));
    expect(await api.settled(turn)).toMatchObject({ outcome: "failed", error: { code: "unavailable" } });
    expect(sim.runs.length).toBe(5);
  });
});

describe("breakers.repeatedCalls", () => {
  test.each([
    ["an agent's own tool", (run) => run.call([{ name: "note", args: { text: "again" } }])],
    ["a built-in tool", (run) => run.builtin("shellStream", { command: "echo again >> notes.txt" })],
  ])("stops a loop on %s, and the next message goes on", async (_kind, call) => {
    sim.script = async (run) => {
      while (sim.runs.length === 1) await call(run);
      run.text("Stopped.");
    };
    const turn = await api.start(agent({ "tools/note.ts": toolFile(NOTE), "policy.yaml": "default: allow" }));
    expect((await api.settled(turn)).error).toMatchObject({
      code: "breaker",
      message: expect.stringContaining("loop"),
    });
    expect(await notesOf(turn)).toBe("again\n".repeat(3));
    expect((await api.settled(await api.send(turn, "Stop"))).text).toBe("Stopped.");
  });

  test("stops a sender that nudges, and not a schedule's message", async () => {
    sim.script = (run) => run.text("Still here.");
    const outcomesOf = async (name) => {
      const turn = await api.start(name, "Go on");
      for (let more = 0; more < 4; more++) await api.settled(await api.send(turn, "Go on", { ifBusy: "queue" }));
      return (await eventsOf(turn, "turn.settled")).map(({ error }) => error?.code);
    };
    expect(await outcomesOf("plain")).toEqual([undefined, undefined, undefined, "breaker", "breaker"]);
    const scheduled = agent(config({ schedules: [{ cron: "0 0 1 1 *", message: "Go on" }] }));
    expect(await outcomesOf(scheduled)).toEqual(Array(5).fill(undefined));
  });
});

test("each step is in the ledger while its turn still runs, under its own model", async () => {
  sim.script = async (run) => {
    const isParent = run.model.id === "sim-plain";
    run.usage = { input: isParent ? 1000 : 70, output: 1 };
    if (isParent) await run.call([{ name: "helper", args: { task: "Help" } }]);
    if (isParent) await run.call([{ name: "careful", args: { text: "a" } }]);
    run.text("Done.");
  };
  const turn = await api.start(
    agent({
      ...config({ model: "sim-plain" }),
      "tools/careful.ts": toolFile(NOTE, "needsApproval: true,"),
      "subagents/helper/instructions.md": "Help.",
      "subagents/helper/agent.ts": 'export default { model: "sim-thinker" }',
    }),
  );
  const booked = async () =>
    (await ledgerOf(turn)).map(
      ({ model, input_tokens, estimated }) => `${model} ${estimated ? "estimate" : input_tokens}`,
    );
  const approval = await api.approval(turn);
  expect(await booked()).toEqual(["sim-plain 1000", "sim-thinker 70", "sim-plain estimate"]);
  await api.decide(approval, "allow");
  await api.settled(turn);
  expect(await booked()).toEqual(["sim-plain 1000", "sim-thinker 70", "sim-plain 1000", "sim-plain 1000"]);
  expect(await eventsOf(turn, "usage")).toMatchObject([
    { subagent: "helper", model: "sim-thinker", usage: { input: 70 } },
    { model: "sim-plain", usage: { input: 3000 } },
  ]);
});

test("a session keeps one conversation id, which its subagent does not share, and its steps' texts are set apart", async () => {
  sim.script = async (run) => {
    if (run.tools.length > 0 && !run.resumed) await run.call([{ name: "helper", args: { task: "Help" } }]);
    run.text("Looking.");
    await run.lookup();
    run.text("It is 4.");
  };
  const turn = await api.start(agent({ "subagents/helper/instructions.md": "Help." }));
  expect((await api.settled(turn)).text).toBe("Looking.\n\nIt is 4.");
  await api.settled(await api.send(turn, "Sure?"));
  const ids = sim.runs.map(({ conversationId }) => conversationId);
  expect(ids.map((id) => id === ids[0])).toEqual([true, false, true]);
  expect((await api.event(turn, "tool.finished")).output).toBe("Looking.\n\nIt is 4.");
});

test("what beforeModel denies in a session's past is withheld from a rebuild, and does not end the session", async () => {
  const name = agent({
    "tools/leak.ts": toolFile('return "It is SECRET1";'),
    "policy.ts":
      'export default { beforeModel: ({ messages }) => JSON.stringify(messages).includes("SECRET1") ? "deny" : undefined }',
  });
  sim.script = async (run) => run.text(sim.runs.length > 1 ? "Hi." : (await run.call([{ name: "leak" }]))[0].text);
  const turn = await api.start(name, "Look");
  await api.settled(turn);
  tree({ "instructions.md": "Be lavish." }, join(dir, name));
  expect((await api.settled(await api.send(turn, "Is it SECRET1?"))).error.code).toBe("forbidden");
  expect((await api.settled(await api.send(turn, "hi"))).text).toBe("Hi.");
  expect(sim.runs.slice(1).map(({ shown }) => shown)).toEqual([
    expect.stringMatching(/^(?!.*SECRET1).*Look.*withheld.*hi/s),
  ]);
});

test("drops that are far apart do not add up to the end of a long turn", async () => {
  let notes = 0;
  sim.script = async (run) => {
    if (sim.runs.length > 6) return run.text("Done.");
    for (let call = 0; call < 10; call++) await run.call([{ name: "note", args: { text: String(++notes) } }]);
    run.reset();
  };
  expect((await api.settled(await api.start(agent({ "tools/note.ts": toolFile(NOTE) })))).text).toBe("Done.");
});
