import { brotliCompressSync, gzipSync, zstdCompressSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { RAW_DIALECTS, send } from "../support/blocks.ts";
import { DIALECTS, result, speak, TOOLS, user } from "../support/dialects.ts";
import { eventsOf, KEY, PNG, PNG_URL, until, useGateway } from "../support/gateway.ts";
import { PAGES } from "../support/pages.ts";
import { geminiTests } from "./gemini.ts";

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
    const { calls } = await client.stream([user("Go")], { ...tools, required: true, parallel: false });
    expect(calls).toHaveLength(dialect.isAlwaysParallel ? 2 : 1);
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

  test("a negative token limit is no limit, and a tool declared twice alike is one tool", async () => {
    const reply = await client.ask([user("Go")], { maxTokens: -1, tools: [TOOLS[0], TOOLS[0]] });
    expect([reply.text, sim.runs[0].tools.length]).toEqual(["Hello.", 1]);
  });

  test("a base URL may lack /v1, or have it twice", async () => {
    for (const path of [dialect.path.replace(/^\/v1\w*/, ""), `/v1${dialect.path}`]) {
      expect((await gate.post(path, { model: "sim-plain", ...dialect.body([user("Go")], {}) })).status).toBe(200);
    }
  });

  test("too many messages are refused", async () => {
    const response = await client.post(Array(20_001).fill(user("Hi")));
    expect([response.status, (await response.json()).error.message]).toEqual([400, expect.stringContaining("20000")]);
  });

  test("too many calls are refused, in a past turn too", async () => {
    const calls = Array.from({ length: 20_001 }, (_, n) => ({ id: `call_${n}`, name: "lookup", input: {} }));
    const response = await client.post([user("Hi"), { role: "assistant", text: "", calls }, user("Go on")]);
    expect([response.status, (await response.json()).error?.message]).toEqual([400, expect.stringContaining("20000")]);
  });
});

test.each([
  [DIALECTS[0], (event) => JSON.stringify(event.choices?.[0].delta) === "{}"],
  [DIALECTS[1], (event) => event.type === "response.in_progress"],
  [DIALECTS[2], (event) => event.delta?.thinking === ""],
  [DIALECTS[3], (event) => event.candidates[0].content.parts[0].thought],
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

describe("what is accepted", () => {
  const [chat, responses, messages] = RAW_DIALECTS;
  const shown = () => sim.runs.at(-1).shown;

  test.each([
    [["\nOnce ", "upon", " a time"], " a time"],
    [["Once ", "more"], "Once more"],
    [["Once"], "Once"],
  ])("after the prefill 'Once upon', %j is shown as %j", async (pieces, text) => {
    sim.script = async (run) => {
      for (const piece of pieces) run.text(piece);
    };
    const history = [user("A tale"), { role: "assistant", text: "Once upon" }];
    expect((await speak(gate, DIALECTS[2]).stream(history)).text).toBe(text);
  });

  test("a tool's output may answer no call", async () => {
    const output = { type: "function_call_output", name: "timer", output: "tick" };
    await send(gate, responses, [output]);
    await send(gate, responses, [
      ...responses.assistant("Hi."),
      { ...output, call_id: null },
      ...responses.user("So?"),
    ]);
    expect(sim.runs.map((run) => /timer.*tick/s.test(run.shown))).toEqual([true, true]);
  });

  test("an unknown or expired item is noted, and its response can be continued", async () => {
    const items = [{ type: "item_reference", id: "msg_0_0" }, ...responses.user("Go"), { type: "hologram_call" }];
    const { body } = await send(gate, responses, items);
    expect(shown()).toMatch(/Left out.*item_reference.*Go.*Left out.*hologram_call/s);
    expect((await send(gate, responses, "And?", { previous_response_id: body.id })).way).toBe("checkpoint");
  });

  test("what another provider's tools left in a reply is dropped", async () => {
    await send(gate, messages, messages.user("Go"));
    const reply = [{ type: "bash_code_execution_tool_result", content: { stdout: "4" } }, messages.text("Hello.")];
    const history = [...messages.user("Go"), ...messages.assistant(reply), ...messages.user("And?")];
    expect((await send(gate, messages, history)).way).toBe("checkpoint");
  });

  test("the limit on unknown blocks is for each request", async () => {
    const withUnknown = async (count) => {
      const reply = messages.assistant(Array(count).fill({ type: "hologram" }));
      return (await send(gate, messages, [...reply, ...reply, ...messages.user("Go")])).status;
    };
    expect([await withUnknown(10_001), await withUnknown(1)]).toEqual([400, 200]);
  });

  test("tool_addition and tool_removal change the tools on offer", async () => {
    const declare = (name) => ({ name, input_schema: { type: "object" } });
    const change = (type, name) => ({ type, tool: { type: "tool_reference", name } });
    const content = [
      change("tool_removal", "old"),
      change("tool_removal", "back"),
      change("tool_addition", "back"),
      { type: "tool_addition", tool: { type: "tool_definition", definition: declare("inline") } },
    ];
    await send(gate, messages, [...messages.user("Go"), { role: "system", content }], {
      tools: ["old", "back"].map(declare),
    });
    expect(sim.runs[0].tools.map(({ name }) => name)).toEqual(["back", "inline"]);
    expect(shown()).toMatch(/old can no longer be called.*inline can now be called/s);
  });

  test.each(["ask", "stream"])(
    "max_tokens of 0 gets an empty message, and asks nothing of Cursor (%s)",
    async (how) => {
      expect(await speak(gate, DIALECTS[2])[how]([user("Warm")], { maxTokens: 0 })).toMatchObject({
        text: "",
        isCut: true,
      });
      expect((await send(gate, messages, messages.user("Warm"), { max_tokens: 0 })).body.content).toEqual([]);
      expect(sim.runs).toEqual([]);
    },
  );

  const postEncoded = async (encoding, body) => {
    const headers = { authorization: `Bearer ${KEY}`, "content-encoding": encoding };
    const response = await fetch(gate.url + chat.path, { method: "POST", headers, body });
    return [response.status, (await response.json()).error?.message];
  };

  test.each([
    ["gzip", gzipSync],
    ["br", brotliCompressSync],
    ["zstd", zstdCompressSync],
  ])("a body may be compressed with %s", async (encoding, compress) => {
    const body = JSON.stringify({ model: "sim-plain", messages: chat.user("Ping") });
    expect(await postEncoded(encoding, compress(body))).toEqual([200, undefined]);
    expect(await postEncoded(encoding, body)).toEqual([400, expect.stringContaining(`not valid ${encoding}`)]);
  });

  test("a body that grows past the limit, or has an unknown encoding, is refused", async () => {
    expect(await postEncoded("zstd", zstdCompressSync(Buffer.alloc(65 << 20)))).toEqual([
      413,
      expect.stringContaining("64 MiB"),
    ]);
    expect(await postEncoded("lzma", "{}")).toEqual([400, expect.stringContaining('"lzma"')]);
  });

  test("a route for what Cursor lacks says so", async () => {
    await expect(gate.openai.embeddings.create({ model: "any", input: "Hi" })).rejects.toThrow(
      /404.*Cursor has no embedding/,
    );
    for (const [path, what] of [
      ["/v1beta/models/any:embedContent", "embedding models"],
      ["/v1/models/any:batchEmbedContents", "embedding models"],
      ["/v1beta/files", "store of files"],
      ["/upload/v1beta/files", "store of files"],
      ["/v1beta/cachedContents", "cached content"],
      ["/v1/messages/batches", "batch API"],
    ])
      expect(await (await gate.post(path, {})).text()).toContain(`Cursor has no ${what}`);
  });
});

describe("gemini alone", () => geminiTests(gate));

test("the SDK hides a search, so none of it is made up, and a look-up of tools is not taken for one", async () => {
  sim.script = async (run) => {
    await (run.tools.length > 0 ? run.lookup() : run.search("tides", PAGES));
    run.text("At two.");
  };
  const create = async (...more) =>
    (await gate.openai.responses.create({ model: "auto", input: "When?", tools: [{ type: "web_search" }, ...more] }))
      .output;
  const [search, answer] = await create();
  expect([search.action, answer.type]).toEqual([{ type: "search" }, "message"]);
  expect(await create({ type: "function", name: "f" })).toMatchObject([{ type: "message" }]);
});
