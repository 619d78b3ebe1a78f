import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { DIALECTS, result, speak, TOOLS, tool, user } from "../support/dialects.ts";
import { occurrences, PNG, PNG_URL, until, useGateway } from "../support/gateway.ts";

const gate = await useGateway();
const { sim } = gate;
const tools = { tools: TOOLS };
const states = () => sim.runs.map(({ state }) => state);
const last = () => sim.runs.at(-1);

/** Makes two calls if the prompt ends in "Go", and numbers its answers, so that no two are alike. */
function model() {
  let answers = 0;
  sim.script = async (run) => {
    if (/Go(\n.*\n\n.*)?$/.test(run.prompt.text) && run.tools.length > 0) {
      await run.call(["paris", "rome"].map((q) => ({ name: "lookup", args: { q } })));
    }
    run.text(`Answer-${++answers}.`);
  };
}

describe.each(DIALECTS)("$name", (dialect) => {
  const { ask } = speak(gate, dialect);

  async function parked(before = [], options = tools) {
    model();
    const opening = [...before, user("Go")];
    const reply = await ask(opening, options);
    const results = [result(reply.calls[0], "rain"), result(reply.calls[1], "sun")];
    return { opening, reply, results, history: [...opening, reply, ...results] };
  }

  async function chat(...texts) {
    model();
    const history = [];
    for (const text of texts) history.push(user(text), await ask([...history, user(text)], tools));
    return history;
  }

  test("stays live through what clients rewrite, and through text and an image beside the results", async () => {
    const { opening, reply, results } = await parked();
    const edited = {
      ...reply,
      calls: reply.calls.map((call) => ({ ...call, name: "invalid", input: { q: "edited" } })),
    };
    const history = [...opening, edited, ...results.toReversed(), user("Hurry.", PNG_URL)];
    const answer = await ask(history, { tools: [tool("save"), tool("lookup", "Reworded")] });
    expect([reply.way, answer.way]).toEqual(["new", "live"]);
    expect(occurrences(last().shown, "Hurry.")).toBe(1);

    expect((await ask([...history, answer, user("And?")], tools)).way).toBe("checkpoint");
    expect(last().prompt.text).toBe("And?");
    expect(last().history.flatMap(({ images = [] }) => images)).toEqual([{ mediaType: "image/png", data: PNG }]);
  });

  test.each([
    ["without its text", ({ calls }, results) => [{ role: "assistant", text: "", calls }, ...results]],
    [
      "with its text apart",
      ({ text, calls }, results) => [{ role: "assistant", text }, { role: "assistant", text: "", calls }, ...results],
    ],
    [
      "with its text last",
      ({ text, calls }, results) => [{ role: "assistant", text: "", calls }, { role: "assistant", text }, ...results],
    ],
    [
      "a call and a result at a time",
      ({ calls }, results) => calls.flatMap((call, i) => [{ role: "assistant", text: "", calls: [call] }, results[i]]),
    ],
  ])("stays live round after round when a reply is sent back %s", async (_how, echo) => {
    sim.script = async (run) => {
      for (const round of [1, 2]) {
        run.text("Let me look.");
        const results = await run.call(["a", "b"].map((q) => ({ name: "lookup", args: { q: q + round } })));
        expect(results.map(({ text }) => text)).toEqual([`a${round}`, `b${round}`]);
      }
    };
    const history = [user("Go")];
    const ways = [];
    for (let round = 0; round < 3; round++) {
      const reply = await ask(history, tools);
      ways.push(reply.way);
      history.push(
        ...echo(
          reply,
          reply.calls.map((call) => result(call, call.input.q)),
        ),
      );
    }
    expect(ways).toEqual(["new", "live", "live"]);
  });

  test("a follow-up sends only what is new, also after a restart and a change of model", async () => {
    const history = await chat("one", "two");
    await gate.restart();
    expect((await ask([...history, user("three")], { model: "sim-thinker" })).way).toBe("checkpoint");
    expect(last()).toMatchObject({ prompt: { text: "three" }, model: { id: "sim-thinker" } });
    expect(last().history.map(({ text }) => text)).toEqual([
      "one",
      "Answer-1.",
      "two",
      "Answer-2.",
      "three",
      "Answer-3.",
    ]);
  });

  test("regenerating, and two branches at once, fork from the checkpoint", async () => {
    const [one, answer, two] = await chat("one", "two");
    const forks = await Promise.all([two, user("left"), user("right")].map((next) => ask([one, answer, next])));
    expect(forks.map(({ way }) => way)).toEqual(Array(3).fill("checkpoint"));
    expect(
      sim.runs
        .slice(2)
        .map(({ history }) =>
          history
            .slice(0, -1)
            .map(({ text }) => text)
            .join(),
        )
        .sort(),
    ).toEqual(["one,Answer-1.,left", "one,Answer-1.,right", "one,Answer-1.,two"]);
  });

  test("a tool added in mid-loop rebuilds, with each call, result and image, and the old run is cancelled", async () => {
    const { history } = await parked([user("See", PNG_URL)]);
    expect((await ask(history, { tools: [...TOOLS, tool("extra")] })).way).toBe("rebuilt: tools_changed");
    expect(last().prompt).toMatchObject({
      text: expect.stringMatching(/See.*Go.*lookup.*paris.*lookup.*rome.*rain.*sun/s),
      images: [{ data: PNG }],
    });
    await until(() => expect(states()).toEqual(["cancelled", "finished"]));
  });

  test("a placeholder from a side question does not stand in for the true result", async () => {
    const { opening, reply, history } = await parked();
    await ask(
      [...opening, reply, ...reply.calls.map((call) => result(call, "placeholder")), user("By the way?")],
      tools,
    );
    expect((await ask(history, tools)).way).toBe("rebuilt: run_gone");
    expect(last().shown).toMatch(/rain.*sun/s);
    expect(last().shown).not.toMatch(/placeholder|By the way/);
  });

  test("three turns, the data deleted, and a fourth turn has the whole history", async () => {
    const history = await chat("one", "two", "three");
    gate.loseData();
    await gate.restart();
    const fourth = await ask([...history, user("four")]);
    expect(fourth.way).toBe("rebuilt: unknown_history");
    expect(last().shown).toMatch(/one.*Answer-1.*two.*Answer-2.*three.*Answer-3.*four/s);
    expect((await ask([...history, user("four"), fourth, user("five")])).way).toBe("checkpoint");
  });

  if (dialect !== DIALECTS[0]) return;

  test.each([
    ["system_changed", (history) => [history, { ...tools, system: "New rules" }]],
    ["model_changed", (history) => [history, { ...tools, model: "sim-thinker" }]],
    ["history_changed", (history) => [[user("Summary"), ...history.slice(1)], tools]],
    ["results_missing", (history) => [[...history.slice(0, 2), user("Never mind")], tools]],
  ])("in mid-loop, %s rebuilds and cancels the parked run", async (reason, change) => {
    expect((await ask(...change((await parked()).history))).way).toBe(`rebuilt: ${reason}`);
    await until(() => expect(states()).toEqual(["cancelled", "finished"]));
  });

  test("a word from the user drops the calls that were still to be handed over one at a time", async () => {
    const options = { ...tools, parallel: false };
    model();
    const reply = await ask([user("Go")], options);
    const answer = await ask([user("Go"), reply, result(reply.calls[0], "rain"), user("Stop!")], options);
    expect(answer).toMatchObject({ way: "live", calls: [] });
    expect(last().shown).toMatch(/was not run.*Stop!/s);
  });

  test("a repair in mid-loop starts from the last checkpoint, and says that it is a rebuild", async () => {
    const options = { ...tools, schema: { type: "object" } };
    sim.script = async (run) => {
      if (run.prompt.text === "Go") await run.call([{ name: "lookup", args: {} }]);
      run.text(run.prompt.text === "Go" ? "Prose" : "{}");
    };
    const opening = [user("one"), await ask([user("one")], options), user("Go")];
    const reply = await ask(opening, options);
    expect((await ask([...opening, reply, result(reply.calls[0], "rain")], options)).way).toBe("rebuilt: repair");
    expect(last().resumed).toBe(true);
  });

  test("the same results, sent twice at once, are both answered", async () => {
    const { history } = await parked();
    const answers = await Promise.all([ask(history, tools), ask(history, tools)]);
    expect(answers.map(({ way }) => way).sort()).toEqual(["live", "rebuilt: run_gone"]);
  });

  test("a subagent's made-up result, and a title request, leave the parent's run alone", async () => {
    const parent = { ...tools, headers: { "thread-id": "parent" } };
    const { opening, reply, history } = await parked([], parent);
    const inherited = [...opening, reply, ...reply.calls.map((call) => result(call, "aborted")), user("Your task")];
    expect((await ask(inherited, { ...tools, headers: { "thread-id": "child" } })).way).toBe("rebuilt: other_branch");
    expect((await ask(opening, { system: "Write a title", headers: parent.headers })).way).toBe("new");
    expect((await ask(history, parent)).way).toBe("live");
  });

  test("a parked run that expired is rebuilt", async () => {
    await gate.restart({ timing: { parkMs: 300 } });
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => vi.useRealTimers());
    const { history } = await parked();
    vi.advanceTimersByTime(300);
    await until(() => expect(states()).toEqual(["cancelled"]));
    expect((await ask(history, tools)).way).toBe("rebuilt: run_gone");
  });

  test("a parked run that died unnoticed is rebuilt within the same request", async () => {
    const { history } = await parked();
    sim.dropConnections();
    await until(() => expect(sim.openRuns).toBe(0));
    expect((await ask(history, tools)).way).toBe("rebuilt: run_gone");
  });

  test("at the cap, the longest-parked run gives way", async () => {
    await gate.restart({ maxOpenRuns: 2 });
    const chats = [await parked([user("a")]), await parked([user("b")]), await parked([user("c")])];
    await until(() => expect(states()).toEqual(["cancelled", "open", "open"]));
    expect((await ask(chats[1].history, tools)).way).toBe("live");
    expect((await ask(chats[0].history, tools)).way).toBe("rebuilt: run_gone");
  });

  test("an edit repeats only the history from the last checkpoint before it", async () => {
    const history = await chat("one", "two", "three");
    expect((await ask([...history.with(2, user("edited")), user("four")])).way).toBe("rebuilt: unknown_history");
    expect(last().prompt.text).not.toContain("Answer-1");
    expect(last().shown).toMatch(/one.*Answer-1.*edited.*Answer-2.*three.*Answer-3.*four/s);
    expect(last().shown).not.toContain("two");
  });

  test("a compacted history is a fresh conversation, and its input tokens fall", async () => {
    const history = await chat("long ".repeat(5000), "two");
    const compacted = await ask([user("Summary"), ...history.slice(2), user("three")]);
    expect(last().resumed).toBe(false);
    expect(compacted.context).toBeLessThan(history.at(-1).context / 10);
  });

  test("a changed system prompt rebuilds a finished chat", async () => {
    const history = await chat("one");
    expect((await ask([...history, user("two")], { system: "New rules" })).way).toBe("rebuilt: system_changed");
    expect(last()).toMatchObject({ rules: ["New rules"], resumed: false });
  });

  test("a checkpoint that Cursor has forgotten costs one silent rebuild, and is dropped", async () => {
    const history = await chat("one");
    sim.forgetConversations();
    expect((await ask([...history, user("two")])).way).toBe("rebuilt: checkpoint_lost");
    expect((await ask([...history, user("other")])).way).toBe("rebuilt: unknown_history");
  });

  test.for(["unpaidInvoice", "unsupportedRegion"])("the account's fault %s costs no rebuild", async (fault) => {
    const history = [...(await chat("one")), user("two")];
    sim.accountFault = fault;
    await expect(ask(history)).rejects.toThrow("Cursor reported");
    expect(sim.runs).toHaveLength(2);
    sim.accountFault = undefined;
    expect((await ask(history)).way).toBe("checkpoint");
  });

  test("chats that differ only in an early message share nothing else", async () => {
    sim.script = async (run) => void run.text("Noted.");
    const chats = ["red", "blue"].map((secret) => [user(secret), { role: "assistant", text: "Noted." }]);
    for (const history of chats) await ask(history.slice(0, 1));
    for (const history of chats) expect((await ask([...history, user("Which?")])).way).toBe("checkpoint");
    expect(sim.runs.slice(2).map(({ history }) => history[0].text)).toEqual(["red", "blue"]);
  });

  test("nothing that the client never saw is continued from", async () => {
    sim.script = async (run) => void run.text(run.shown.includes("rejected") ? "{}" : "Seen, then unseen");
    for (const options of [{ maxTokens: 1 }, { schema: { type: "object" } }]) {
      const reply = await ask([user("one")], options);
      await ask([user("one"), reply, user("two")], options);
      expect(last().resumed).toBe(false);
    }
  });

  test("a turn that ended without a word is continued from", async () => {
    sim.script = async (run) => void (run.resumed ? run.text("Yes.") : await run.call([{ name: "lookup", args: {} }]));
    const reply = await ask([user("Go")], tools);
    const history = [user("Go"), reply, result(reply.calls[0], "rain")];
    const silence = await ask(history, tools);
    expect((await ask([...history, silence, user("Done?")], tools)).way).toBe("checkpoint");
  });

  test("with keepContent off, nothing that was said reaches the disk", async () => {
    await gate.restart({ storage: { keepContent: false } });
    const history = await chat("a private word");
    await gate.openai.responses.create({ model: "auto", input: "a private word" });
    expect((await ask([...history, user("two")])).way).toBe("rebuilt: storage_off");
    const written = readdirSync(gate.dataDir)
      .map((name) => readFileSync(join(gate.dataDir, name), "latin1"))
      .join();
    expect(written).toContain("storage_off");
    expect(written).not.toMatch(/private word|Answer-/);
  });

  test("past the size cap, old conversations are forgotten and still work", async () => {
    await gate.restart({ storage: { maxBytes: 50_000 } });
    const chats = [];
    for (const letter of "abcdef") chats.push(await chat(letter.repeat(10_000)));
    expect((await ask([...chats.at(-1), user("more")])).way).toBe("checkpoint");
    expect((await ask([...chats[0], user("more")])).way).toBe("rebuilt: unknown_history");
  });
});
