import { describe, expect, test } from "vitest";
import { DIALECTS, result, speak, TOOLS, user } from "../support/dialects.ts";
import { eventsOf, PNG, PNG_URL, until, useGateway } from "../support/gateway.ts";

const gate = await useGateway();
const { sim } = gate;
const tools = { tools: TOOLS };
const lookup = (q) => ({ name: "lookup", args: { q } });
const worded = (title) => (run) => run.fail("resource_exhausted", "Error", { error: 29, title, detail: "" });

describe.each(DIALECTS)("$name", (dialect) => {
  const client = speak(gate, dialect);

  test.each(["ask", "stream"])("parallel calls, amid text and reasoning, stay on one run (%s)", async (how) => {
    sim.script = async (run) => {
      run.think("Hmm.");
      run.text("Looking");
      run.think("Two at once.");
      run.text(" twice.");
      const results = await run.call([lookup("a"), lookup("b")]);
      run.text(results.map(({ text }) => text).join());
    };
    const first = await client[how]([user("Go")], { ...tools, system: "Be brief." });
    expect(first).toMatchObject({ text: "Looking twice.", calls: [{ input: { q: "a" } }, { input: { q: "b" } }] });
    const results = [result(first.calls[1], "B"), result(first.calls[0], "A")];
    expect((await client[how]([user("Go"), first, ...results], { ...tools, system: "Be brief." })).text).toBe("A,B");
    expect(sim.runs.map(({ rules }) => rules)).toEqual([["Be brief."]]);
  });

  test("an image, and a system message in mid-history, reach the model", async () => {
    await client.ask([user("Look", PNG_URL), { role: "system", text: "Whisper." }]);
    expect(sim.runs[0].prompt.images).toEqual([{ mediaType: "image/png", data: PNG }]);
    expect(sim.runs[0].shown).toMatch(/Look.*Whisper\./s);
  });

  test("a required tool and one call at a time are honoured", async () => {
    sim.script = async (run) =>
      void (sim.runs.length === 1 ? run.text("No.") : await run.call([lookup("a"), lookup("b")]));
    expect((await client.stream([user("Go")], { ...tools, required: true, parallel: false })).calls).toHaveLength(1);
  });

  test("an answer is held to its schema", async () => {
    sim.script = async (run) => void run.text(sim.runs.length === 1 ? "[]" : '{"a":1}');
    expect((await client.stream([user("Go")], { schema: { type: "object" } })).text).toBe('{"a":1}');
  });

  test("the token limit cuts the text and says so", async () => {
    sim.script = async (run) => void run.text("x".repeat(100));
    expect(await client.stream([user("Go")], { maxTokens: 2 })).toMatchObject({ text: "xxxxxxxx", isCut: true });
  });

  test("a stream reports the size of the context", async () => {
    sim.script = async (run) => {
      run.usage = { input: 1000, output: 5, cacheRead: 900 };
      run.text("Hello.");
    };
    expect((await client.stream([user("Go")])).context).toBe(1000);
  });

  test("the library waits out keep-alives before and within the reply", async () => {
    await gate.restart({ server: { streamTiming: { holdMs: 1, keepAliveMs: 5 } } });
    sim.script = async (run) => {
      for (const text of ["At ", "last."]) {
        await run.delay(50);
        run.text(text);
      }
    };
    expect((await client.stream([user("Go")])).text).toBe("At last.");
  });

  test("overflow is a 400 before any stream bytes, in the words that make clients compact", async () => {
    sim.script = worded("Conversation too long");
    const response = await client.post([user("Go")]);
    expect(response.status).toBe(400);
    expect((await response.json()).error.message).toMatch(/^prompt is too long: \d+ tokens > \d+ maximum$/);
  });

  test("a rate limit says when to retry, and a spent quota says not to", async () => {
    const hints = async (title) => {
      sim.script = worded(title);
      const { status, headers } = await client.post([user("x".repeat(760_000))]);
      return [status, headers.get("retry-after"), headers.get("x-should-retry")];
    };
    expect(await hints("Rate limit exceeded")).toEqual([429, "10", null]);
    expect(await hints("You have hit your usage limit")).toEqual([429, null, "false"]);
  });

  test("a failure in mid-stream makes the library throw", async () => {
    sim.script = async (run) => {
      run.text("Half");
      run.fail("unavailable", "Gone");
    };
    await expect(client.stream([user("Go")])).rejects.toThrow("Gone");
  });

  test("a client that leaves cancels the run", async () => {
    sim.script = async (run) => {
      run.text("Never finished");
      await run.stall();
    };
    const leave = new AbortController();
    await client.post([user("Go")], { signal: leave.signal });
    leave.abort();
    await until(() => expect(sim.runs[0].state).toBe("cancelled"));
  });

  test("too many messages are refused", async () => {
    const response = await client.post(Array(20_001).fill(user("Hi")));
    expect([response.status, (await response.json()).error.message]).toEqual([400, expect.stringContaining("20000")]);
  });
});

test.each([
  [DIALECTS[0], (event) => JSON.stringify(event.choices?.[0].delta) === "{}"],
  [DIALECTS[1], (event) => event.type === "response.in_progress"],
  [DIALECTS[2], (event) => event.delta?.thinking === ""],
])("a keep-alive is an event that clients count as life (%#)", async (dialect, isKeepAlive) => {
  await gate.restart({ server: { streamTiming: { holdMs: 1, keepAliveMs: 5 } } });
  const heard = Promise.withResolvers();
  sim.script = async (run) => {
    await heard.promise;
    run.text("Done.");
  };
  const { body } = await speak(gate, dialect).post([user("Go")]);
  let text = "";
  const keepAlives = async () =>
    (await eventsOf(new Response(text.slice(0, text.lastIndexOf("\n\n") + 1)))).filter(isKeepAlive);
  for await (const chunk of body.pipeThrough(new TextDecoderStream())) {
    text += chunk;
    if ((await keepAlives()).length > 2) heard.resolve();
  }
  expect(text).toContain("Done.");
});
