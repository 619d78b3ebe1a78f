import { describe, expect, test } from "vitest";
import { DIALECTS, speak, TOOLS, user } from "../support/dialects.ts";
import { until } from "../support/gateway.ts";

/** Habits of the live service that the gateway must allow for, on a route that shows them. */
export function liveHabitsSuite(gate) {
  const { sim } = gate;
  const { ask } = speak(gate, DIALECTS[0]);
  const tools = { tools: TOOLS };
  const choiceFor = async (body) => {
    const request = { model: "sim-plain", messages: [{ role: "user", content: "Sum?" }], ...body };
    request.tools = [{ type: "function", function: { name: "lookup" } }];
    return (await (await gate.post("/v1/chat/completions", request)).json()).choices[0];
  };

  describe("a chat's conversation id", () => {
    const ids = () => sim.runs.map(({ conversationId }) => conversationId);

    test("lasts through follow-ups, a restart, regenerating and a cancelled run, and is no other chat's", async () => {
      const history = [user("one"), await ask([user("one")]), user("two")];
      await ask(history);
      await gate.restart();
      history.push(await ask(history), user("three"));
      sim.script = (run) => (run.prompt.text === "three" ? run.call([{ name: "lookup" }]) : run.text("Fine."));
      expect((await ask([...history, await ask(history, tools), user("Never mind")], tools)).text).toBe("Fine.");
      await ask([user("one")]);
      expect(ids().map((id) => id === ids()[0])).toEqual([true, true, true, true, true, false]);
    });

    test("is never shared by two open runs, and each branch then keeps its own", async () => {
      const opening = [user("one"), await ask([user("one")])];
      const bothOpen = Promise.withResolvers();
      sim.script = (run) => bothOpen.promise.then(() => run.text(`${run.prompt.text}!`));
      const branches = ["left", "right"].map((side) => [...opening, user(side)]);
      const replies = Promise.all(branches.map((history) => ask(history)));
      await until(() => expect(sim.runs.length).toBe(3));
      bothOpen.resolve();
      for (const [index, reply] of (await replies).entries()) await ask([...branches[index], reply, user("more")]);
      const idsOf = (side) =>
        new Set(sim.runs.filter(({ shown }) => shown.includes(side)).map((run) => run.conversationId));
      expect([idsOf("left").size, idsOf("right").size, new Set(ids()).size]).toEqual([1, 1, 2]);
      expect(sim.runs.slice(3).map(({ history }) => history[2].text)).toEqual(["left", "right"]);
    });

    test("is given up with a checkpoint that Cursor refuses", async () => {
      const history = [user("one"), await ask([user("one")]), user("two")];
      sim.forgetConversations();
      history.push(await ask(history), user("three"));
      await ask(history);
      expect(
        ids()
          .slice(-2)
          .map((id) => [id === ids()[0], id === ids().at(-1)]),
      ).toEqual([
        [false, true],
        [false, true],
      ]);
    });
  });

  describe.each([
    ["reports each step", { reportsStepUsage: true }],
    ["reports only a run's total", { reportsStepUsage: false }],
    ["reports only a total, and saves its state after that", { reportsStepUsage: false, checkpointTrails: true }],
  ])("when Cursor %s, and the model narrates and then looks its tools up", (_habit, habits) => {
    function model(narration, answer) {
      sim.script = async (run) => {
        Object.assign(run, habits, { usage: { input: 50_000, output: 10 } });
        if (narration) run.text(narration);
        await run.lookup();
        for (const delta of answer) run.text(delta);
      };
    }

    test.each(DIALECTS)(
      "a blank line parts the steps' texts in $name, and the follow-up continues",
      async (dialect) => {
        model("Looking.", ["It is", " 4."]);
        const { ask, stream } = speak(gate, dialect);
        const reply = await stream([user("Sum?")], tools);
        expect(reply.text).toBe("Looking.\n\nIt is 4.");
        expect((await ask([user("Sum?"), reply, user("Sure?")], tools)).way).toBe("checkpoint");
      },
    );

    test("no more is added than the blank line lacks", async () => {
      model("Looking.\n", ["It is 4."]);
      expect((await ask([user("Sum?")], tools)).text).toBe("Looking.\n\nIt is 4.");
    });

    test("a required format is the last step's text alone, with no repair", async () => {
      model("Let me look.", ['{"sum":', "4}"]);
      expect((await ask([user("Sum?")], { ...tools, schema: { type: "object" } })).text).toBe('{"sum":4}');
      expect(sim.runs.length).toBe(1);
    });

    test.each([{ max_tokens: 5 }, { stop: ["tools"] }])(
      "%j does not make the narration the answer in a required format",
      async (limit) => {
        model("Let me look at the tools that I have.", ['{"sum":', "4}"]);
        const response_format = { type: "json_object" };
        expect(await choiceFor({ ...limit, response_format })).toMatchObject({
          message: { content: '{"sum":4}' },
          finish_reason: "stop",
        });
      },
    );

    test("text that is held back for a stop sequence or a prefill counts towards the blank line", async () => {
      model("Looking.\n", ["It is 4."]);
      expect((await choiceFor({ stop: ["\nUser:"] })).message.content).toBe("Looking.\n\nIt is 4.");
      model("Well", ["It is 4."]);
      const messages = [user("Sum?"), { role: "assistant", text: "Well, the sum", calls: [] }];
      expect((await ask(messages, tools)).text).toBe("Well\n\nIt is 4.");
    });

    test.each(["Looking.", ""])(
      "the context is not doubled after %j, and the ledger has both steps",
      async (narration) => {
        model(narration, ["It is 4."]);
        expect((await ask([user("Sum?")], tools)).context).toBeCloseTo(50_000, -2);
        expect(await gate.store.ledger.latest({}, 10)).toMatchObject([{ input_tokens: 100_000, estimated: 0 }]);
      },
    );
  });
}
