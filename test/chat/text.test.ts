import { createServer } from "node:http";
import { describe, expect, onTestFinished, test } from "vitest";
import { assistant, chatWith, TOOLS, user } from "../support/chat.ts";
import { eventsOf, PNG, PNG_URL, until, useGateway } from "../support/gateway.ts";

const gate = await useGateway();
const { sim } = gate;
const ask = chatWith(gate);
const streamed = (extra = {}) =>
  gate.post("/v1/chat/completions", { model: "auto", messages: [user("Hi")], stream: true, ...extra });

describe("text", () => {
  test("a streamed reply and a whole one have the same text and reasoning", async () => {
    sim.script = async (run) => {
      run.think("Let me ");
      run.think("see.");
      run.text("Hello, ");
      run.text("wörld 🌍");
    };
    const { message, finish } = await ask("Hi");
    expect(message).toMatchObject({ content: "Hello, wörld 🌍", reasoning_content: "Let me see." });
    expect(finish).toBe("stop");

    const stream = gate.openai.chat.completions.stream({ model: "auto", messages: [user("Hi")] });
    let reasoning = "";
    for await (const chunk of stream) reasoning += chunk.choices[0].delta.reasoning_content ?? "";
    expect(reasoning).toBe("Let me see.");
    expect(await stream.finalContent()).toBe("Hello, wörld 🌍");
  });

  test("a delta reaches the client before the model has finished", async () => {
    const seen = Promise.withResolvers();
    sim.script = async (run) => {
      run.text("first");
      await seen.promise;
      run.text(" second");
    };
    const stream = gate.openai.chat.completions.stream({ model: "auto", messages: [user("Hi")] });
    stream.on("content", (delta) => delta === "first" && seen.resolve());
    expect(await stream.finalContent()).toBe("first second");
  });

  test("leading system messages are a rule, and a later one keeps its place", async () => {
    await ask([
      { role: "system", content: "Be brief." },
      { role: "developer", content: [{ type: "text", text: "Use French." }] },
      user("one"),
      assistant("two"),
      { role: "system", content: "Now shout." },
      user("three"),
    ]);
    const [run] = sim.runs;
    expect(run.rules).toEqual(["Be brief.\n\nUse French."]);
    expect(run.shown).not.toContain("Be brief.");
    expect(run.shown).toMatch(/one.*two.*Now shout\..*three/s);
  });

  test("a 200 kB prompt arrives whole", async () => {
    const prompt = "0123456789".repeat(20_000);
    await ask(prompt);
    expect(sim.runs[0].prompt.text).toBe(prompt);
  });

  test("reasoning in split <think> tags becomes reasoning, and later tags stay text", async () => {
    sim.script = async (run) => {
      for (const piece of ["<th", "ink>pond", "ering</thi", "nk>\n\nUse `<think>", "x</think>`"]) run.text(piece);
    };
    expect((await ask("Hi")).message).toMatchObject({
      reasoning_content: "pondering",
      content: "Use `<think>x</think>`",
    });
  });

  test("usage comes in a chunk of its own only for a client that asked for that", async () => {
    const plain = await eventsOf(await streamed());
    expect(plain.at(-1)).toBe("[DONE]");
    expect(plain.at(-2)).toMatchObject({
      choices: [{ finish_reason: "stop" }],
      usage: { total_tokens: expect.any(Number) },
    });
    const apart = await eventsOf(await streamed({ stream_options: { include_usage: true } }));
    expect(apart.at(-2)).toMatchObject({ choices: [], usage: { total_tokens: expect.any(Number) } });
  });

  test("settings that Cursor lacks are named in a header, and unknown fields are accepted", async () => {
    const extra = { temperature: 0, seed: 7, top_p: null, invented: { by: "a client" } };
    expect((await ask("Hi", extra)).headers.get("x-caretgate-ignored")).toBe("temperature, seed");
    const { status, headers } = await streamed(extra);
    expect([status, headers.get("x-caretgate-ignored")]).toEqual([200, "temperature, seed"]);
  });
});

describe("the client's limits", () => {
  test("a stop sequence split over deltas ends the reply and the run", async () => {
    sim.script = async (run) => {
      for (const piece of ["one E", "N", "D two"]) run.text(piece);
      await run.stall();
    };
    expect(await ask("Hi", { stop: "END" })).toMatchObject({ text: "one ", finish: "stop" });
    await until(() => expect(sim.runs[0].state).toBe("cancelled"));
  });

  test("the token limit cuts text", async () => {
    sim.script = async (run) => void run.text("word ".repeat(100));
    expect(await ask("Hi", { max_completion_tokens: 5 })).toMatchObject({
      text: "word ".repeat(4),
      finish: "length",
      usage: { completion_tokens: 5 },
    });
  });

  test("neither cuts a tool call", async () => {
    const args = { q: `END ${"long ".repeat(100)}` };
    sim.script = async (run) => void (await run.call([{ name: "lookup", args }]));
    const { calls, finish } = await ask("Hi", { tools: TOOLS, max_tokens: 2, stop: ["END"] });
    expect(finish).toBe("tool_calls");
    expect(JSON.parse(calls[0].function.arguments)).toEqual(args);
  });
});

describe("images", () => {
  const withImage = (url) => [
    user([
      { type: "text", text: "Look" },
      { type: "image_url", image_url: { url } },
    ]),
  ];

  async function imageServer() {
    const hits = [];
    const server = createServer((request, response) => {
      hits.push(request.url);
      if (request.url === "/moved") response.writeHead(302, { location: "/a.png" }).end();
      else if (request.url === "/loop") response.writeHead(302, { location: "/loop" }).end();
      else if (request.url === "/page") response.writeHead(200, { "content-type": "text/html" }).end("<p>");
      else if (request.url === "/gone") response.writeHead(404).end();
      else
        response
          .writeHead(200, { "content-type": "image/png" })
          .end(request.url === "/a.png" ? PNG : Buffer.alloc((request.url === "/huge" ? 21 : 1) << 20, PNG));
    });
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
    onTestFinished(() => void server.close());
    return { hits, port: server.address().port, url: `http://127.0.0.1:${server.address().port}` };
  }

  test("a data URL reaches the model", async () => {
    await ask(withImage(PNG_URL));
    expect(sim.runs[0].prompt).toEqual({ text: "Look", images: [{ mediaType: "image/png", data: PNG }] });
  });

  test("a link is fetched, through a redirect", async () => {
    await gate.restart({ allowPrivateImages: true });
    await ask(withImage(`${(await imageServer()).url}/moved`));
    expect(sim.runs[0].prompt.images).toEqual([{ mediaType: "image/png", data: PNG }]);
  });

  test("a link counts against the request's limit each time that it appears", async () => {
    await gate.restart({ allowPrivateImages: true });
    const [{ content }] = withImage(`${(await imageServer()).url}/large`);
    await expect(ask([user(Array(70).fill(content[1]))])).rejects.toThrow(/413.*64 MiB/);
  });

  test("a private address is refused without being contacted, however it is written", async () => {
    const { hits, port } = await imageServer();
    for (const host of ["127.0.0.1", "localhost", "0x7f.1", "[::ffff:127.0.0.1]"]) {
      await expect(ask(withImage(`http://${host}:${port}/a.png`))).rejects.toThrow(/400.*address is private/);
    }
    expect(hits).toEqual([]);
  });

  test.each([
    ["/huge", "larger than 20 MiB"],
    ["/page", "did not send an image"],
    ["/gone", "answered 404"],
    ["/loop", "redirects too often"],
  ])("%s gets a 400 that says why", async (path, why) => {
    await gate.restart({ allowPrivateImages: true });
    await expect(ask(withImage((await imageServer()).url + path))).rejects.toThrow(new RegExp(`400.*${why}`));
  });
});

describe("response_format", () => {
  const schema = { type: "object", properties: { age: { type: "integer" } }, required: ["age"] };
  const format = { response_format: { type: "json_schema", json_schema: { name: "person", schema } } };
  const answers = (...texts) => {
    sim.script = async (run) => void run.text(texts[sim.runs.length - 1]);
  };

  test("the schema is asked for, and a code fence around a right answer is removed", async () => {
    answers('```json\n{"age": 3}\n```');
    expect((await ask("Hi", format)).text).toBe('{"age": 3}');
    expect(sim.runs).toHaveLength(1);
    expect(sim.runs[0].rules[0]).toContain(JSON.stringify(schema));
  });

  test("a wrong answer is repaired once, and a streaming client never sees it", async () => {
    answers('{"age": "three"}', '{"age": 3}');
    const events = await eventsOf(await streamed(format));
    expect(events.map((event) => event.choices?.[0].delta.content ?? "").join("")).toBe('{"age": 3}');
    expect(sim.runs[1].shown).toContain("value/age must be integer");
  });

  test("a second wrong answer fails, with a status that Codex does not retry, even when streamed", async () => {
    answers("Sure!", "[]");
    const response = await streamed({ response_format: { type: "json_object" } });
    expect(response.status).toBe(400);
    expect((await response.json()).error).toMatchObject({ code: "invalid_output" });
    expect(sim.runs).toHaveLength(2);
  });

  test("a schema that cannot be compiled is refused before Cursor is asked", async () => {
    const broken = { type: "json_schema", json_schema: { schema: { $ref: "#/nowhere" } } };
    await expect(ask("Hi", { response_format: broken })).rejects.toThrow(/400.*JSON Schema/);
    expect(sim.runs).toEqual([]);
  });
});

describe("models", () => {
  test("every listed id runs the model that it is listed as", async () => {
    await gate.restart({
      models: { aliases: { quick: "sim-thinker[fast=true]", haiku: "sim-plain", broken: "opus[fast=true]" } },
    });
    const { data } = await gate.openai.models.list();
    expect(data.map(({ id }) => id)).toEqual(expect.arrayContaining(["auto", "sim-plain", "quick"]));
    for (const { id, display_name } of data) {
      expect((await ask(`Hi ${id}`, { model: id })).text).toBe("Hello.");
      expect(sim.models.find((model) => model.id === sim.runs.at(-1).model.id).displayName).toBe(display_name);
    }
  });

  const opus = (thinking, context, effort) => ["claude-opus-4-6", { thinking, context, effort }];

  test.each([
    ["sim-thinker", "high", "sim-thinker", { reasoning: "high", fast: "false" }],
    ["sim-plain[1m]", "high", "sim-plain", {}],
    ["SIM-Thinker[fast=true, reasoning=low]", "high", "sim-thinker", { reasoning: "low", fast: "true" }],
    ["auto-smart", undefined, "auto-smart", { optimize_for: "balanced" }],
    ["opus", undefined, ...opus("true", "200k", "high")],
    ["opus[1M]", "none", ...opus("false", "1m", "low")],
    ["opus[context=200k][1m]", "max", ...opus("true", "200k", "max")],
    ["claude-haiku-4-5-20251001[1m]", undefined, "claude-haiku-4-5", { thinking: "true" }],
    ["claude-sonnet-4-2025-05-14[1m]", "low", "claude-sonnet-4", { thinking: "true", context: "200k" }],
  ])("%s at effort %s is sent as a whole variant of %s", async (model, reasoning_effort, id, parameters) => {
    await ask("Hi", { model, reasoning_effort });
    expect([sim.runs[0].model.id, sim.runs[0].model.parameters]).toEqual([id, parameters]);
  });

  test.each([
    ["sim-thinkr", /404.*nearest are sim-thinker/],
    ["sim-plain[fast=true]", /400.*no parameter "fast"/],
    ["sim-thinker[fast=yes]", /400.*fast must be one of/],
    ["sim-sparse[context=1m,fast=true]", /400.*no variant.*\[context=300k,fast=true\], \[context=1m,fast=false\]/],
    ["sim-thinker[fast]", /400.*key=value/],
  ])("%s is refused with what would work", async (model, error) => {
    await expect(ask("Hi", { model })).rejects.toThrow(error);
  });

  test("the fallback serves an unknown name", async () => {
    await gate.restart({ models: { fallback: "sim-thinker[reasoning=low]" } });
    await ask("Hi", { model: "gpt-unheard-of" });
    expect(sim.runs[0].model).toMatchObject({ id: "sim-thinker", parameters: { reasoning: "low" } });
  });

  test("the context window is the configured one, else the last reported, else 200,000", async () => {
    await gate.restart({ models: { contextWindows: { "sim-effort": 500_000 } } });
    sim.script = async (run) => {
      run.window = 272_000;
      run.text("Hello.");
    };
    await ask("Hi", { model: "sim-effort" });
    await ask("Hi", { model: "sim-thinker" });
    const windows = Object.fromEntries((await gate.openai.models.list()).data.map((m) => [m.id, m.context_window]));
    expect(windows).toMatchObject({ "sim-effort": 500_000, "sim-thinker": 272_000, "sim-plain": 200_000 });
    expect((await gate.openai.models.retrieve("sim-effort[context=1m]")).context_window).toBe(500_000);
  });

  test("the window is that of the chosen context, in the listing and in the overflow check", async () => {
    await gate.restart({ models: { aliases: { big: "opus[context=1m]" } } });
    const windows = Object.fromEntries((await gate.openai.models.list()).data.map((m) => [m.id, m.context_window]));
    expect(windows).toMatchObject({ opus: 200_000, big: 1_000_000, "sim-sparse": 300_000 });
    for (const id of ["opus[context=1m]", "claude-opus-4-6-20260205[1m]"]) {
      expect(await gate.anthropic.models.retrieve(id)).toMatchObject({ id, max_input_tokens: 1_000_000 });
    }
    const long = "four".repeat(205_000);
    await expect(ask(long, { model: "opus" })).rejects.toThrow(/400 prompt is too long: \d+ tokens > 200000 maximum/);
    expect((await ask(long, { model: "big" })).text).toBe("Hello.");
  });
});
