import { expect, test } from "vitest";
import { DIALECTS, result, speak, TOOLS, user } from "../support/dialects.ts";
import { occurrences, PNG, PNG_URL, until } from "../support/gateway.ts";
import { document, isLoading, joined } from "../support/long-history.ts";

/** What holds for a history that is too long for one of Cursor's messages, on a route that sends history as text. */
export function longHistorySuite(gate) {
  const { sim } = gate;
  const { ask, stream } = speak(gate, DIALECTS[0]);
  const files = Array.from({ length: 15 }, (_, index) => document(`file-${index}`, 100_000));
  const history = [
    user("Read them all", PNG_URL),
    ...files.flatMap((text, index) => {
      const call = { id: `other_${index}`, name: "lookup", input: { q: `file-${index}` } };
      return [{ role: "assistant", text: "", calls: [call] }, result(call, text)];
    }),
  ];
  const tools = { tools: TOOLS };

  function model(script = (run) => run.text("All read."), window = 1_000_000) {
    sim.script = (run) => {
      run.window = window;
      return isLoading(run) ? run.text("OK") : script(run);
    };
  }

  test("it arrives whole, the client sees only the last reply, and the ledger counts every turn", async () => {
    model();
    expect((await stream(history, tools)).text).toBe("All read.");
    const shown = joined(sim.runs.at(-1));
    expect(files.map((text) => occurrences(shown, text))).toEqual(files.map(() => 1));
    expect(sim.runs.map(({ prompt }) => prompt.images.map(({ data }) => data.equals(PNG)))).toEqual([[], [], [true]]);
    const [entry] = await gate.store.ledger.latest({}, 10);
    // Each turn reads what the earlier ones loaded, and its own part.
    expect(entry.input_tokens).toBeGreaterThan(2 * 375_000);
  });

  test("its context is reported once, and the next turn continues from a checkpoint that holds all of it", async () => {
    model();
    const reply = await ask(history, tools);
    expect(reply.context).toBeGreaterThan(375_000);
    expect(reply.context).toBeLessThan(400_000);
    expect((await ask([...history, reply, user("And?")], tools)).way).toBe("checkpoint");
    expect(joined(sim.runs.at(-1))).toContain(files[0]);
  });

  test("a new date in the system prompt, or a result that comes too late, costs only a rebuild", async () => {
    await gate.restart({ timing: { parkMs: 1000 } });
    model((run) => (run.shown.includes("late result") ? run.text("Done.") : run.call([{ name: "lookup", args: {} }])));
    const reply = await ask(history, { ...tools, system: "It is Monday." });
    await until(() => expect(sim.openRuns).toBe(0));
    const later = [...history, reply, result(reply.calls[0], "late result")];
    const answer = await ask(later, { ...tools, system: "It is Monday." });
    expect(answer).toMatchObject({ text: "Done.", way: "rebuilt: run_gone" });
    expect(await ask([...later, answer, user("More")], { ...tools, system: "It is Tuesday." })).toMatchObject({
      text: "Done.",
      way: "rebuilt: system_changed",
    });
  });

  test("one message of any script is cut between characters", async () => {
    model();
    const text = "語🙂".repeat(260_000);
    await ask([user(text)]);
    expect(joined(sim.runs.at(-1)).includes(text)).toBe(true);
  });

  test("a call that the model makes too early is refused, and never reaches the client", async () => {
    sim.script = async (run) => {
      run.window = 1_000_000;
      if (isLoading(run)) expect(await run.call([{ name: "save", args: {} }])).toMatchObject([{ isError: true }]);
      run.text(isLoading(run) ? "OK" : "All read.");
    };
    expect(await ask(history, tools)).toMatchObject({ text: "All read.", calls: [] });
  });

  test("one that is past the window overflows", async () => {
    await gate.restart({ models: { contextWindows: { "sim-plain": 300_000 } } });
    model();
    await expect(ask(history, tools)).rejects.toThrow(/prompt is too long: \d+ tokens > 300000 maximum/);
    expect(sim.runs.length).toBe(0);
  });

  test("the budget holds between the turns that load it", async () => {
    await gate.restart({ breakers: { dailyTokens: 100_000, repeatedCalls: 0 } });
    model();
    await expect(ask(history, tools)).rejects.toThrow("budget");
    expect(sim.runs.length).toBe(1);
  });

  return { ask, model, history };
}
