// Web search in each dialect, on the route that shows the most of it.
import { GoogleGenAI } from "@google/genai";
import { beforeEach, describe, expect, test } from "vitest";
import { createDirectBackend } from "../../src/backends/direct/index.ts";
import { gatewayPolicy } from "../../src/policy/index.ts";
import { KEY, useGateway } from "../support/gateway.ts";
import { PAGES, SOURCES } from "../support/pages.ts";

const gate = await useGateway(() => createDirectBackend({ apiKey: "dummy", http1: false, version: "0.0.0" }));
const { sim } = gate;
const ANSWER = `At two ([tides](${PAGES[0].url})). See ${PAGES[1].url}. Not https://other.example/.`;
const WHOLE = `Looking.\n\n${ANSWER}`;
const ask = { role: "user", content: "When is high water?" };
const thanks = { role: "user", content: "Thanks." };
const SEARCH = { type: "web_search_20250305", name: "web_search" };
const LOOKUP = { name: "lookup", input_schema: { type: "object" } };
const message = (more) => ({ model: "auto", max_tokens: 500, messages: [ask], tools: [SEARCH], ...more });
const cited = (text, citations) =>
  citations.map(({ title, start_index, end_index }) => ({ title, url: text.slice(start_index, end_index) }));

beforeEach(() => {
  sim.script = async (run) => {
    run.text("Looking.");
    await run.search("tides", PAGES, { asLinks: true });
    run.text(ANSWER);
  };
});

describe.each(["whole", "streamed"])("a %s reply", (how) => {
  const messages = (body) =>
    how === "whole" ? gate.anthropic.messages.create(body) : gate.anthropic.messages.stream(body).finalMessage();

  test("in Messages has the search's blocks in order, and resumes from them even if the text is trimmed", async () => {
    const { content, usage } = await messages(message({ tool_choice: { type: "tool", name: "web_search" } }));
    expect(content).toMatchObject([
      { type: "text", text: "Looking." },
      { type: "server_tool_use", name: "web_search", input: { query: "tides" } },
      { type: "web_search_tool_result", tool_use_id: content[1].id, content: SOURCES },
      { type: "text", text: `\n\n${ANSWER}` },
    ]);
    expect(usage.server_tool_use.web_search_requests).toBe(1);
    const trimmed = content.map((block) => (block.text ? { ...block, text: block.text.trim() } : block));
    for (const sent of [content, trimmed]) {
      const body = message({ messages: [ask, { role: "assistant", content: sent }, thanks] });
      expect((await gate.post("/v1/messages", body)).headers.get("x-caretgate-continuation")).toBe("checkpoint");
    }
  });

  test("in Responses has the call and cites only what was found, and resumes from its items or its id", async () => {
    const body = { model: "auto", input: [ask], tools: [{ type: "web_search" }] };
    const { responses } = gate.openai;
    const { id, output } = await (how === "whole" ? responses.create(body) : responses.stream(body).finalResponse());
    const sources = SOURCES.map(({ url }) => ({ type: "url", url }));
    expect(output).toMatchObject([
      { type: "message" },
      { type: "web_search_call", status: "completed", action: { type: "search", query: "tides", sources } },
      { type: "message" },
    ]);
    const [{ text, annotations }] = output[2].content;
    expect(cited(text, annotations)).toEqual(SOURCES);
    for (const next of [{ input: [ask, ...output, thanks] }, { input: [thanks], previous_response_id: id }]) {
      const { headers } = await gate.post("/v1/responses", { ...body, ...next });
      expect(headers.get("x-caretgate-continuation")).toBe("checkpoint");
    }
  });

  test("in Chat has annotations", async () => {
    const body = { model: "auto", messages: [ask], web_search_options: {} };
    const { completions } = gate.openai.chat;
    const { choices } = await (how === "whole"
      ? completions.create(body)
      : completions.stream(body).finalChatCompletion());
    const { content, annotations } = choices[0].message;
    expect(content).toBe(WHOLE);
    expect(
      cited(
        content,
        annotations.map(({ url_citation }) => url_citation),
      ),
    ).toEqual(SOURCES);
  });

  test("in Gemini has grounding", async () => {
    const { models } = new GoogleGenAI({ apiKey: KEY, httpOptions: { baseUrl: gate.url } });
    const body = { model: "auto", contents: ask.content, config: { tools: [{ googleSearch: {} }] } };
    const chunks =
      how === "whole"
        ? [await models.generateContent(body)]
        : await Array.fromAsync(await models.generateContentStream(body));
    expect(chunks.map(({ text }) => text).join("")).toBe(WHOLE);
    expect(chunks.at(-1).candidates[0].groundingMetadata).toEqual({
      webSearchQueries: ["tides"],
      groundingChunks: SOURCES.map(({ title, url }) => ({ web: { title, uri: url } })),
    });
  });

  test.for([
    ["makes no search", () => {}, "did not search"],
    ["has its search fail", (run) => run.search("tides", [], { error: "Down." }), "web search failed"],
  ])("is an error, without the guess, if the model %s twice", async ([, act, cause]) => {
    sim.script = async (run) => {
      await act(run);
      run.text("An invented page.");
    };
    const response = await gate.post("/v1/messages", message({ stream: how === "streamed" }));
    const text = await response.text();
    expect([response.ok, text.includes("invented"), sim.runs.length]).toEqual([false, false, 2]);
    expect(text).toContain(cause);
  });

  test("is the second try's alone, if only that one searched", async () => {
    const searching = sim.script;
    sim.script = (run) => (sim.runs.length === 1 ? run.text("An invented page.") : searching(run));
    expect((await messages(message({}))).content.map(({ text }) => text).join("")).toBe(WHOLE);
  });

  test("that a policy holds back keeps its order", async () => {
    await gate.restart({ policy: gatewayPolicy({ functions: { onResponse: () => "allow" } }) });
    const { content } = await messages(message({}));
    expect(content.map(({ type }) => type)).toEqual(["text", "server_tool_use", "web_search_tool_result", "text"]);
  });
});

test("an address is cited before the punctuation of any script, and never as the start of another", async () => {
  const pages = ["https://a.example/x", "https://ja.example/潮汐（海）"].map((url) => ({ title: "潮", url }));
  const [{ url: plain }, { url: wide }] = pages;
  sim.script = async (run) => {
    await run.search("潮", pages);
    run.text(`満潮は${plain}。また「${wide}」、${plain}، ${plain}潮 ${plain}–y ${plain}.html ${plain}?u=${plain}`);
  };
  const { output } = await gate.openai.responses.create({
    model: "auto",
    input: "潮",
    tools: [{ type: "web_search" }],
  });
  const [{ text, annotations }] = output[1].content;
  expect(cited(text, annotations)).toEqual([pages[0], pages[1], pages[0]]);
});

test("a search that is not demanded may fail, and the reply says so", async () => {
  sim.script = async (run) => {
    await run.search("tides", [], { error: "Down." });
    run.text("No luck.");
  };
  const { content } = await gate.anthropic.messages.create(message({ tools: [SEARCH, LOOKUP] }));
  expect(content).toMatchObject([{}, { content: { error_code: "unavailable" } }, { text: "No luck." }]);
});

test("a parked run goes on after a search, unless search is no longer allowed", async () => {
  sim.script = async (run) => {
    run.text("Looking.");
    await run.search("tides", PAGES);
    run.text("And here.");
    if (!run.shown.includes("RESULT")) await run.call([{ name: "lookup" }]);
  };
  for (const [tools, reason] of [
    [[SEARCH, LOOKUP], null],
    [[LOOKUP], "tools_changed"],
  ]) {
    const { content } = await gate.anthropic.messages.create(message({ tools: [SEARCH, LOOKUP] }));
    const result = {
      role: "user",
      content: [{ type: "tool_result", tool_use_id: content.at(-1).id, content: "RESULT" }],
    };
    const next = await gate.post(
      "/v1/messages",
      message({ tools, messages: [ask, { role: "assistant", content }, result] }),
    );
    expect([next.status, next.headers.get("x-caretgate-rebuild-reason")]).toEqual([200, reason]);
  }
});

test("many searches are not taken for refused tools", async () => {
  sim.script = async (run) => {
    for (let count = 0; count < 25; count++) await run.search("tides", PAGES);
    run.text("Done.");
  };
  expect((await gate.anthropic.messages.create(message({}))).usage.server_tool_use.web_search_requests).toBe(25);
});

test.for([
  ["the setting", { webSearch: false }, "webSearch setting"],
  [
    "a policy",
    {
      policy: gatewayPolicy({ functions: { beforeTool: ({ tool }) => (tool === "web_search" ? "deny" : undefined) } }),
    },
    "denied by policy",
  ],
])(
  "when %s turns search off, a demand fails before any run and a declaration is ignored",
  async ([, options, cause]) => {
    await gate.restart(options);
    await expect(gate.anthropic.messages.create(message({}))).rejects.toMatchObject({
      status: 400,
      message: expect.stringContaining(cause),
    });
    expect(sim.runs).toEqual([]);
    const { headers } = await gate.post("/v1/messages", message({ tools: [SEARCH, LOOKUP], temperature: 1 }));
    expect(headers.get("x-caretgate-ignored")).toBe("temperature, web_search");
    expect(sim.runs[0].shown).not.toContain("14:02");
  },
);

test.for([
  ["/v1/messages", message({ tool_choice: { type: "none" } })],
  ["/v1/responses", { model: "auto", input: "Hi", tools: [{ type: "web_search" }], tool_choice: "none" }],
  [
    "/v1/responses",
    {
      model: "auto",
      input: "Hi",
      tools: [{ type: "web_search" }],
      tool_choice: { type: "allowed_tools", mode: "auto", tools: [] },
    },
  ],
])("a tool choice that leaves search out holds on %s", async ([path, body]) => {
  expect((await gate.post(path, body)).status).toBe(200);
  expect(sim.runs[0].shown).not.toContain("14:02");
});

test.for([
  [
    "/v1/messages",
    message({ tools: [{ ...SEARCH, allowed_domains: ["a.example"], blocked_domains: [] }] }),
    "web_search.allowed_domains",
  ],
  [
    "/v1/responses",
    {
      model: "auto",
      input: "Hi",
      tools: [{ type: "web_search", filters: { allowed_domains: ["a.example"] } }],
      tool_choice: { type: "web_search" },
    },
    "web_search.filters",
  ],
  [
    "/v1/chat/completions",
    { model: "auto", messages: [ask], web_search_options: { search_context_size: "low" } },
    "web_search_options.search_context_size",
  ],
])("options that Cursor lacks are named on %s", async ([path, body, ignored]) => {
  const { status, headers } = await gate.post(path, body);
  expect([status, headers.get("x-caretgate-ignored")]).toEqual([200, ignored]);
});
