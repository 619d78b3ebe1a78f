import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { tool as aiTool, stepCountIs, streamText } from "ai";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { Batch } from "../../src/core/turn/batch.ts";
import { chatWith, result, TOOLS, tool, user } from "../support/chat.ts";
import { KEY, occurrences, PNG, PNG_URL, until, useGateway } from "../support/gateway.ts";

const gate = await useGateway();
const { sim } = gate;
const ask = chatWith(gate);
const tools = { tools: TOOLS };
const lookup = (q, id = undefined) => ({ name: "lookup", args: { q }, id });
const queries = ({ calls }) => calls.map((call) => JSON.parse(call.function.arguments).q);

/** Makes the calls in one step, and answers with their results. */
function callThenReport(calls, options = {}) {
  sim.script = async (run) => {
    const results = await run.call(calls, options);
    run.text(results.map(({ text }) => text).join());
  };
}

/** Answers every call with `got Q` until the model is done. Returns each response. */
async function loop(extra = tools) {
  const messages = [user("Go")];
  const responses = [];
  for (;;) {
    const response = await ask(messages, extra);
    responses.push(response);
    if (response.calls.length === 0) return responses;
    const asked = queries(response);
    messages.push(response.message, ...response.calls.map((call, i) => result(call, `got ${asked[i]}`)).reverse());
  }
}

describe("a tool loop", () => {
  test.each([
    ["after them", {}],
    ["before them", { countFirst: true }],
    ["too high", { count: 5 }],
    ["never", { count: "none" }],
  ])("three calls share a response, and their results a run, with the count %s", async (_when, options) => {
    callThenReport([lookup("a"), lookup("b"), lookup("c")], options);
    const [first, last] = await loop();
    expect(queries(first)).toEqual(["a", "b", "c"]);
    expect(first.finish).toBe("tool_calls");
    expect(last.text).toBe("got a,got b,got c");
    expect(sim.runs).toHaveLength(1);
  });

  test("the openai package's runner streams it", async () => {
    callThenReport([lookup("a"), lookup("b")]);
    const runner = gate.openai.chat.completions.runTools({
      model: "auto",
      stream: true,
      messages: [user("Go")],
      tools: [{ type: "function", function: { ...TOOLS[0].function, parse: JSON.parse, function: ({ q }) => q + q } }],
    });
    expect(await runner.finalContent()).toBe("aa,bb");
    expect(sim.runs).toHaveLength(1);
  });

  test("the ai package streams it, with text and reasoning before the calls", async () => {
    sim.script = async (run) => {
      run.think("Hmm.");
      run.text("Looking. ");
      const results = await run.call([lookup("a"), lookup("b")]);
      run.text(results.map(({ text }) => text).join());
    };
    const provider = createOpenAICompatible({ name: "gate", baseURL: `${gate.url}/v1`, apiKey: KEY });
    const stream = streamText({
      model: provider("auto"),
      prompt: "Go",
      stopWhen: stepCountIs(3),
      tools: { lookup: aiTool({ inputSchema: z.object({ q: z.string() }), execute: async ({ q }) => q + q }) },
    });
    const steps = await stream.steps;
    expect(steps.map(({ text }) => text)).toEqual(["Looking. ", "aa,bb"]);
    expect(steps[0].reasoningText).toBe("Hmm.");
    expect(sim.runs).toHaveLength(1);
  });

  test("call ids are our own, whatever upstream calls them", async () => {
    callThenReport([lookup("a", `toolu|${"x".repeat(90)}\nfc`)]);
    expect((await loop())[0].calls[0].id).toMatch(/^[A-Za-z0-9_-]{1,40}$/);
  });

  test("a call that upstream delivers twice is shown once", async () => {
    callThenReport([lookup("a", "same"), lookup("a", "same")]);
    expect((await loop()).map(queries)).toEqual([["a"], []]);
  });

  test("a sibling that comes after the response opens the next one", async () => {
    const responded = Promise.withResolvers();
    sim.script = async (run) => {
      const early = run.startCall(lookup("early"));
      run.listCalls(2);
      await responded.promise;
      run.text((await Promise.all([early, run.startCall(lookup("late"))])).map(({ text }) => text).join());
    };
    const first = await ask("Go", tools);
    responded.resolve();
    const history = [user("Go"), first.message, result(first.calls[0], "1")];
    const second = await ask(history, tools);
    expect([first, second].map(queries)).toEqual([["early"], ["late"]]);
    expect((await ask([...history, second.message, result(second.calls[0], "2")], tools)).text).toBe("1,2");
    expect(sim.runs).toHaveLength(1);
  });

  test("the count of a catalogue lookup does not split the batch after it", async () => {
    sim.script = async (run) => {
      await run.lookup();
      await run.call([lookup("a"), lookup("b")]);
    };
    expect(queries(await ask("Go", tools))).toEqual(["a", "b"]);
  });

  test("text, a long pause and a call share one response", async () => {
    sim.script = async (run) => {
      run.text("One moment.");
      await run.delay(1200);
      await run.call([lookup("a")]);
    };
    const response = await ask("Go", tools);
    expect([response.text, queries(response)]).toEqual(["One moment.", ["a"]]);
  });

  test("names with dots, or like a built-in's, come back as they were declared", async () => {
    const names = ["files.read", "files_read", "shell", "read"];
    sim.script = async (run) => void (await run.call(run.tools.map(({ name }) => ({ name, args: {} }))));
    const { calls } = await ask("Go", { tools: names.map((name) => tool(name)) });
    expect(calls.map((call) => call.function.name).sort()).toEqual(names.toSorted());
  });

  test("more tools than Cursor takes is an error that names the limit", async () => {
    const many = Array.from({ length: 400 }, (_, i) => tool(`tool_${i}`));
    await expect(ask("Go", { tools: many })).rejects.toThrow(/400.*330/);
  });

  test("a free-form tool's grammar reaches the model, and its input comes back byte for byte", async () => {
    const input = '*** Begin\r\n\t"é" \\n  \n';
    const format = { type: "grammar", grammar: { syntax: "lark", definition: "start: LINE+" } };
    const extra = { tools: [{ type: "custom", custom: { name: "patch", format } }] };
    callThenReport([{ name: "patch", args: { input } }]);
    const { message, calls } = await ask("Go", extra);
    expect(sim.runs[0].tools[0].description).toContain("start: LINE+");
    expect(calls).toMatchObject([{ type: "custom", custom: { name: "patch", input } }]);
    expect((await ask([user("Go"), message, result(calls[0], "applied")], extra)).text).toBe("applied");
  });

  test("a stop sequence after a call does not drop the call", async () => {
    // Nothing outside shows that the gateway holds a call. With timers stopped, it holds it until the count comes.
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => vi.useRealTimers());
    const held = Promise.withResolvers();
    const { add } = Batch.prototype;
    const adding = vi.spyOn(Batch.prototype, "add").mockImplementation(function (call) {
      held.resolve();
      add.call(this, call);
    });
    onTestFinished(() => adding.mockRestore());
    sim.script = async (run) => {
      const answered = run.startCall(lookup("a"));
      await held.promise;
      run.text("more END");
      run.listCalls(1);
      await answered;
    };
    const response = await ask("Go", { ...tools, stop: "END" });
    expect([response.text, queries(response)]).toEqual(["more ", ["a"]]);
  });

  test("a model may end without a word after a result", async () => {
    sim.script = async (run) => void (await run.call([lookup("a")]));
    expect((await loop()).at(-1)).toMatchObject({ text: "", finish: "stop" });
  });
});

describe("results", () => {
  async function answerWith(content, ...beside) {
    sim.script = async (run) => {
      await run.call([lookup("a")]);
      run.text("Thanks.");
    };
    const { message, calls } = await ask("Go", tools);
    await ask([user("Go"), message, result(calls[0], content), ...beside], tools);
    expect(sim.runs).toHaveLength(1);
    return sim.runs[0].history.find(({ role }) => role === "tool");
  }

  test("data with an error key is a success", async () => {
    expect(await answerWith('{"error":"none"}')).toMatchObject({ text: '{"error":"none"}', isError: false });
  });

  test("an image reaches the model, with a developer message after it", async () => {
    const image = { type: "image_url", image_url: { url: PNG_URL } };
    const received = await answerWith([image], { role: "developer", content: "Describe it." });
    expect(received.images).toEqual([{ mediaType: "image/png", data: PNG }]);
    expect(received.text).toContain("Describe it.");
  });

  test("a user's text and image beside them reach the model once, before its next step", async () => {
    const beside = user([
      { type: "text", text: "Also, stop." },
      { type: "image_url", image_url: { url: PNG_URL } },
    ]);
    expect((await answerWith("found", beside)).images).toHaveLength(1);
    expect(occurrences(sim.runs[0].shown, "Also, stop.")).toBe(1);
    expect(sim.runs[0].shown).toMatch(/found.*Also, stop\..*Thanks\./s);
  });

  test("those for ids that we never issued are paired with their calls", async () => {
    const call = (id, q) => ({ id, type: "function", function: { name: "lookup", arguments: JSON.stringify({ q }) } });
    const calls = [call("c1", "paris"), call("c2", "rome")];
    await ask(
      [user("Go"), { role: "assistant", tool_calls: calls }, result(calls[1], "sun"), result(calls[0], "rain")],
      tools,
    );
    expect(sim.runs[0].shown).toMatch(/Go.*lookup.*paris.*lookup.*rome.*rain.*sun/s);
  });
});

describe("tool_choice", () => {
  test("none, or no tools on a chat that used them, offers the model none", async () => {
    sim.script = async (run) => void (run.tools.length > 0 ? await run.call([lookup("a")]) : run.text("Just text."));
    for (const extra of [{}, { ...tools, tool_choice: "none" }]) {
      const { message, calls } = await ask("Go", tools);
      expect((await ask([user("Go"), message, result(calls[0], "found")], extra)).text).toBe("Just text.");
      expect(sim.runs.at(-1).shown).toContain("found");
    }
  });

  test("a required tool is asked for, and the loop then stays on its run", async () => {
    callThenReport([lookup("a")]);
    const { message, calls } = await ask("Go", {
      ...tools,
      tool_choice: { type: "function", function: { name: "lookup" } },
    });
    expect(sim.runs[0].shown).toContain('call the tool "lookup"');
    expect((await ask([user("Go"), message, result(calls[0], "found")], tools)).text).toBe("found");
    expect(sim.runs).toHaveLength(1);
  });

  test("the wrong tool is repaired once, by offering only the right one", async () => {
    sim.script = async (run) => void (await run.call([{ name: run.tools[0].name, args: {} }]));
    const { calls } = await ask("Go", { ...tools, tool_choice: { type: "function", function: { name: "save" } } });
    expect(calls.map((call) => call.function.name)).toEqual(["save"]);
    await until(() => expect(sim.runs.map(({ state }) => state)).toEqual(["cancelled", "open"]));
  });

  test("a model that twice will not call fails the request", async () => {
    await expect(ask("Go", { ...tools, tool_choice: "required" })).rejects.toThrow(
      /400.*did not call one of the tools/,
    );
    expect(sim.runs).toHaveLength(2);
  });

  test("parallel_tool_calls: false hands the calls over one at a time, on one run", async () => {
    callThenReport([lookup("a"), lookup("b"), lookup("c")]);
    const responses = await loop({ ...tools, parallel_tool_calls: false });
    expect(responses.map(queries)).toEqual([["a"], ["b"], ["c"], []]);
    expect(responses.at(-1).text).toBe("got a,got b,got c");
    expect(sim.runs).toHaveLength(1);
  });
});

describe("usage", () => {
  test("cached tokens are part of the prompt tokens", async () => {
    sim.script = async (run) => {
      run.usage = { input: 1000, output: 50, cacheRead: 900, reasoning: 20 };
      run.text("Hello.");
    };
    expect((await ask("Hi")).usage).toEqual({
      prompt_tokens: 1000,
      completion_tokens: 50,
      total_tokens: 1050,
      prompt_tokens_details: { cached_tokens: 900 },
      completion_tokens_details: { reasoning_tokens: 20 },
    });
  });

  test("prompt tokens are the context now, never a sum over the run", async () => {
    sim.script = async (run) => {
      run.usage = { input: 100_000, output: 10 };
      for (let step = 0; step < 9; step++) await run.call([lookup("a")]);
      run.text("Done.");
    };
    const [first, ...later] = (await loop()).map(({ usage }) => usage);
    expect(first.prompt_tokens).toBeGreaterThan(0);
    expect(first.completion_tokens).toBeGreaterThan(0);
    expect(later.map((usage) => Math.round(usage.prompt_tokens / 1000))).toEqual(Array(9).fill(100));
  });

  test("a result counts once, also when a step without output follows it", async () => {
    sim.script = async (run) => {
      await run.call([lookup("a")], { usage: { input: 1000, output: 10 } });
      run.endStep({ input: 11_010, output: 10 });
      await run.call([lookup("b")]);
    };
    const { message, calls } = await ask("Go", tools);
    const { usage } = await ask([user("Go"), message, result(calls[0], "x".repeat(40_000))], tools);
    expect(usage.prompt_tokens).toBe(11_020);
  });

  test("a large result counts before Cursor has reported it", async () => {
    sim.script = async (run) => {
      run.usage = { input: 1000, output: 10 };
      for (;;) await run.call([lookup("a")]);
    };
    const { message, calls } = await ask("Go", tools);
    const { usage } = await ask([user("Go"), message, result(calls[0], "x".repeat(40_000))], tools);
    expect(usage.prompt_tokens).toBe(11_010);
  });
});
