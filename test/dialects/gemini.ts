// What only the Gemini dialect does. It runs within every-dialect.test.ts, to share its simulator.
import { GoogleGenAI } from "@google/genai";
import { pino } from "pino";
import { expect, test } from "vitest";
import { wayOf } from "../support/dialects.ts";
import { KEY, PNG } from "../support/gateway.ts";

const said = (...parts) => ({ role: "user", parts });
const GO = said({ text: "Go" });
const FUNCTIONS = [{ functionDeclarations: ["lookup", "save"].map((name) => ({ name })) }];
const inline = (mimeType, data) => ({ inlineData: { mimeType, data: Buffer.from(data).toString("base64") } });

export function geminiTests(gate) {
  const { sim } = gate;
  const google = (apiVersion = undefined) =>
    new GoogleGenAI({ apiKey: KEY, vertexai: false, httpOptions: { baseUrl: gate.url, apiVersion } });
  const post = (body, call = "sim-plain:generateContent") => gate.post(`/v1beta/models/${call}`, body);
  const partsOf = async (response) => (await response.json()).candidates[0].content.parts;

  test("the library's chat runs a streamed tool loop on one run, and goes on from its checkpoint", async () => {
    await gate.restart({ server: { streamTiming: { holdMs: 1, keepAliveMs: 5 } } });
    sim.script = async (run) => {
      if (run.resumed) return run.text("Again.");
      run.think("Hmm.");
      run.text("Look");
      run.text("ing.");
      const results = await run.call(["a", "b"].map((q) => ({ name: "lookup", args: { q } })));
      for (const { text } of results) run.text(text);
    };
    const chat = google().chats.create({ model: "sim-plain", config: { tools: FUNCTIONS } });
    const send = async (message) => Array.fromAsync(await chat.sendMessageStream({ message }));
    const calls = (await send("Go")).at(-1).functionCalls;
    const answer = await send(
      calls.map(({ id, name, args }) => ({ functionResponse: { id, name, response: { found: args.q } } })),
    );
    expect(answer.map(({ text }) => text).join("")).toBe('{"found":"a"}{"found":"b"}');
    expect((await chat.sendMessage({ message: "And?" })).text).toBe("Again.");
    expect(sim.runs.map(({ resumed }) => resumed)).toEqual([false, true]);
  });

  test.each([
    ["neither id nor signature", ({ functionCall: { name, args } }) => ({ functionCall: { name, args } })],
    [
      "only a signature",
      ({ functionCall: { name }, thoughtSignature }) => ({ functionCall: { name }, thoughtSignature }),
    ],
  ])("results find calls with %s by name, and then in order", async (_how, echo) => {
    let results = [];
    sim.script = async (run) => {
      results = await run.call(["lookup", "save", "lookup"].map((name, n) => ({ name, args: { n } })));
    };
    const calls = await partsOf(await post({ contents: [GO], tools: FUNCTIONS }));
    const responses = [
      { name: "save", response: { error: "full" } },
      { name: "lookup", response: { output: "first" } },
      { name: "lookup", response: { output: "second" } },
    ].map((functionResponse) => ({ functionResponse }));
    const contents = [GO, { role: "model", parts: calls.map(echo) }, said(...responses)];
    expect(wayOf(await post({ contents, tools: FUNCTIONS }))).toBe("live");
    expect(results).toMatchObject([{ text: "first" }, { text: "full", isError: true }, { text: "second" }]);
  });

  test("snake case, lone items and OpenAPI schemas are read, and what has no effect is named", async () => {
    const properties = {
      max_items: { type: "ARRAY", max_items: "2", items: { type: "INTEGER", enum: ["1"] } },
      type: { type: "STRING", nullable: true },
    };
    const response = await post({
      system_instruction: { parts: { text: "Be brief." } },
      contents: { parts: { inline_data: { mime_type: "image/png", data: PNG.toString("base64") } } },
      tools: [
        { function_declarations: { name: "f", parameters: { type: "OBJECT", properties, property_ordering: [] } } },
        { google_search: { exclude_domains: ["a.example"] } },
        { url_context: {} },
      ],
      generation_config: { top_k: 1, stop_sequences: ["lo"], seed: null },
    });
    expect(response.headers.get("x-caretgate-ignored")).toBe("topK, googleSearch.exclude_domains, urlContext");
    expect(await partsOf(response)).toEqual([{ text: "Hel" }]);
    expect(sim.runs[0]).toMatchObject({ rules: ["Be brief."], prompt: { images: [{ data: PNG }] } });
    expect(sim.runs[0].tools[0].inputSchema).toEqual({
      type: "object",
      properties: {
        max_items: { type: "array", maxItems: 2, items: { type: "integer", enum: [1] } },
        type: { anyOf: [{ type: "string" }, { type: "null" }] },
      },
    });
  });

  test("an answer is held to a responseSchema, and a call to the allowed name", async () => {
    sim.script = async (run) => void run.text(sim.runs.length === 1 ? "[1]" : '["a"]');
    const generationConfig = { responseSchema: { type: "ARRAY", items: { type: "STRING" } } };
    expect(await partsOf(await post({ contents: [GO], generationConfig }))).toEqual([{ text: '["a"]' }]);

    sim.script = async (run) => void run.text("No.");
    const toolConfig = { functionCallingConfig: { mode: "any", allowedFunctionNames: ["save"] } };
    const { error } = await (await post({ contents: [GO], tools: FUNCTIONS, toolConfig })).json();
    expect(error).toMatchObject({ code: 400, details: [{ reason: "INVALID_OUTPUT" }] });
    expect(sim.runs.at(-1).shown).toContain("save");
  });

  test("thoughts are sent only if asked for, and are counted apart", async () => {
    sim.script = async (run) => {
      run.usage = { input: 100, output: 30, reasoning: 20, cacheRead: 60 };
      run.think("Hmm.");
      run.text("Yes.");
    };
    const ask = (thinkingConfig) => post({ contents: [GO], generationConfig: { thinkingConfig } });
    expect(await partsOf(await ask({}))).toEqual([{ text: "Yes." }]);
    expect(await (await ask({ includeThoughts: true })).json()).toMatchObject({
      candidates: [{ content: { parts: [{ text: "Hmm.", thought: true }, { text: "Yes." }] }, finishReason: "STOP" }],
      usageMetadata: { cachedContentTokenCount: 60, candidatesTokenCount: 10, thoughtsTokenCount: 20 },
    });
  });

  test("thinkingConfig and parameters in the path choose the variant", async () => {
    const ask = (model, thinkingConfig) =>
      google().models.generateContent({ model, contents: "Go", config: { thinkingConfig } });
    await ask("sim-thinker", { thinkingBudget: 100 });
    await ask("sim-thinker", { thinkingLevel: "HIGH" });
    await ask("sim-thinker[reasoning=low]", { thinkingLevel: "HIGH" });
    expect(sim.runs.map(({ model }) => model.parameters.reasoning)).toEqual(["low", "high", "low"]);
  });

  test("without alt=sse a stream is one JSON array, even if it fails", async () => {
    const stream = () => post({ contents: [GO] }, "sim-plain:streamGenerateContent");
    const response = await stream();
    expect(response.headers.get("content-type")).toMatch(/^application\/json/);
    expect(await response.json()).toMatchObject([
      { candidates: [{ content: { parts: [{ text: "Hello." }] } }] },
      { candidates: [{ finishReason: "STOP" }] },
    ]);
    sim.script = async (run) => {
      run.text("Half");
      run.fail("unavailable", "Gone");
    };
    expect((await (await stream()).json()).at(-1).error).toMatchObject({ code: 503, status: "UNAVAILABLE" });
  });

  test("a file is read, and what cannot be passed on is refused only in the newest message", async () => {
    const odd = [
      inline("audio/wav", "\0\0"),
      { hologram: {} },
      { text: 5 },
      null,
      { fileData: { fileUri: "files/a" } },
    ];
    for (const part of odd) {
      const { error } = await (await post({ contents: [said({ text: "See" }, part)] })).json();
      expect(error).toMatchObject({ code: 400, message: expect.stringMatching(/^contents\[0\]\.parts\[1\]/) });
    }
    const past = [said(...odd), { role: "model", parts: [...odd, { text: "Seen." }] }];
    await post({ contents: [...past, said(inline("application/json", '{"port":80}'))] });
    expect(sim.runs[0].shown).toMatch(/Left out.*hologram.*Seen\..*"port":80/s);
  });

  test.each(["v1beta", "v1"])("the library lists, gets and counts under %s", async (version) => {
    const { models } = google(version);
    const listed = await Array.fromAsync(await models.list({ config: { pageSize: 2 } }));
    const { data } = await gate.openai.models.list();
    expect(listed.map(({ name }) => name)).toEqual(data.map(({ id }) => `models/${id}`));
    expect(await models.get({ model: data[0].id })).toMatchObject({ inputTokenLimit: data[0].context_window });
    await expect(models.get({ model: "absent" })).rejects.toThrow('"status":"NOT_FOUND"');
    expect((await models.countTokens({ model: "auto", contents: "x".repeat(400) })).totalTokens).toBe(104);
  });

  test("asking an unknown model is a 400 with the remedy, since Gemini CLI repeats a 404 without end", async () => {
    await expect(google("v1beta").models.generateContent({ model: "absent", contents: "Hi" })).rejects.toMatchObject({
      status: 400,
      message: expect.stringMatching(/absent.*models\.fallback.*MODEL_NOT_FOUND/),
    });
  });

  test("a key in the query counts only on Gemini's routes, and is in no log and no error", async () => {
    let written = "";
    await gate.restart({ server: { log: pino({ level: "trace" }, { write: (line) => (written += line) }) } });
    const statuses = [];
    const bodies = [];
    for (const path of ["/v1beta/models", "/v1/models", "/v1beta/absent", "/v1beta/models/%zz", "/metrics"]) {
      const response = await fetch(`${gate.url}${path}?key=${KEY}`);
      statuses.push(response.status);
      bodies.push(await response.text());
    }
    expect(statuses).toEqual([200, 200, 404, 400, 401]);
    expect(written).toContain("/v1beta/absent");
    expect(written + bodies).not.toContain(KEY);
    const { error } = await (await fetch(`${gate.url}/v1/models/auto:countTokens?key=no`, { method: "POST" })).json();
    expect(error).toMatchObject({ code: 401, status: "UNAUTHENTICATED" });
  });
}
