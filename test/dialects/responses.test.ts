import { Agent, tool as agentTool, OpenAIResponsesModel, Runner } from "@openai/agents";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { eventsOf, occurrences, PNG_URL, useGateway } from "../support/gateway.ts";
import { connect } from "../support/socket.ts";

const gate = await useGateway();
const { sim } = gate;
const create = (body) => gate.openai.responses.create({ model: "auto", input: "Go", ...body });
const go = { role: "user", content: "Go" };
const fn = (name) => ({ type: "function", name, parameters: { type: "object" } });

/** Calls the one tool whose flat name ends so, and answers with the result. */
function callTool(ending, args = {}) {
  sim.script = async (run) => {
    const [{ text }] = await run.call([{ name: run.tools.find(({ name }) => name.endsWith(ending)).name, args }]);
    run.text(`Got ${text}`);
  };
}

describe("the stream", () => {
  test("has the full sequence of events, numbered, and ends with every item", async () => {
    sim.script = async (run) => {
      run.think("Hmm.");
      run.text("Looking.");
      await run.call([{ name: "lookup", args: { q: "a" } }]);
    };
    const events = await eventsOf(
      await gate.post("/v1/responses", { model: "auto", input: "Go", tools: [fn("lookup")], stream: true }),
    );
    const item = (...inner) => ["output_item.added", ...inner, "output_item.done"];
    const part = (kind, text) => [`${kind}.added`, `${text}.delta`, `${text}.done`, `${kind}.done`];
    expect(events.map(({ type }) => type.replace("response.", ""))).toEqual([
      "created",
      "in_progress",
      ...item(...part("reasoning_summary_part", "reasoning_summary_text")),
      ...item(...part("content_part", "output_text")),
      ...item("function_call_arguments.delta", "function_call_arguments.done"),
      "completed",
    ]);
    expect(events.map(({ sequence_number }) => sequence_number)).toEqual([...events.keys()]);
    const done = events.filter(({ type }) => type === "response.output_item.done").map(({ item }) => item);
    expect(events.at(-1).response.output).toEqual(done);
    expect(done[0].summary).toEqual([{ type: "summary_text", text: "Hmm." }]);
  });

  test("ends in a failure that Codex will not retry, when retrying cannot help", async () => {
    sim.script = async (run) => {
      run.text("Half");
      run.fail("permission_denied", "No");
    };
    const events = await eventsOf(await gate.post("/v1/responses", { model: "auto", input: "Go", stream: true }));
    expect(events.at(-1)).toMatchObject({ type: "response.failed", response: { error: { code: "invalid_prompt" } } });
  });

  test.each([false, true])("carries the Agents SDK through a tool loop (stream: %s)", async (stream) => {
    callTool("double", { n: 21 });
    const double = agentTool({
      name: "double",
      description: "",
      parameters: z.object({ n: z.number() }),
      execute: ({ n }) => n * 2,
    });
    const agent = new Agent({
      name: "a",
      instructions: "Be brief.",
      tools: [double],
      model: new OpenAIResponsesModel(gate.openai, "auto"),
    });
    const run = await new Runner({ tracingDisabled: true }).run(agent, "Go", { stream });
    await run.completed;
    expect(run.finalOutput).toBe("Got 42");
    expect(sim.runs.map(({ rules }) => rules)).toEqual([["Be brief."]]);
  });
});

describe("tools", () => {
  test("a custom tool's grammar reaches the model, and its input comes back byte for byte", async () => {
    const input = '*** Begin Patch\r\n+\t"é" \\n  \n';
    const tools = [
      { type: "custom", name: "apply_patch", format: { type: "grammar", syntax: "lark", definition: "start: hunk+" } },
    ];
    callTool("apply_patch", { input });
    const [call] = (await gate.openai.responses.stream({ model: "auto", input: "Go", tools }).finalResponse()).output;
    expect(sim.runs[0].tools[0].description).toContain("start: hunk+");
    expect(call).toMatchObject({ type: "custom_tool_call", name: "apply_patch", input });
    const output = {
      type: "custom_tool_call_output",
      call_id: call.call_id,
      output: [{ type: "input_text", text: "ok" }],
    };
    expect((await create({ input: [go, call, output], tools })).output_text).toBe("Got ok");
    expect(sim.runs).toHaveLength(1);
  });

  test("a namespace is echoed on the call, even beside a tool that looks the same flattened", async () => {
    sim.script = async (run) => void (await run.call(run.tools.map(({ name }) => ({ name, args: {} }))));
    const { output } = await create({
      tools: [fn("files__read"), { type: "namespace", name: "files", tools: [fn("read")] }],
    });
    expect(output.map(({ name, namespace }) => [namespace, name])).toEqual([
      [undefined, "files__read"],
      ["files", "read"],
    ]);
  });

  test("tools and instructions may come inside the input alone", async () => {
    callTool("exec");
    const tools = [{ type: "namespace", name: "code", tools: [fn("exec")] }];
    const input = [
      { type: "additional_tools", role: "developer", tools },
      { role: "developer", content: "Be brief." },
      go,
    ];
    expect((await create({ input })).output).toMatchObject([{ namespace: "code", name: "exec" }]);
    expect(sim.runs[0].rules).toEqual(["Be brief."]);
  });

  test("the client's tool search adds the tools that it finds", async () => {
    const tools = [{ type: "tool_search", execution: "client", parameters: { type: "object" } }];
    callTool("tool_search", { query: "weather" });
    const [search] = (await create({ tools })).output;
    expect(search).toMatchObject({ type: "tool_search_call", execution: "client", arguments: { query: "weather" } });
    callTool("forecast");
    const found = { type: "tool_search_output", call_id: search.call_id, tools: [fn("forecast")] };
    expect((await create({ input: [go, search, found], tools })).output).toMatchObject([{ name: "forecast" }]);
    expect(sim.runs[1].shown).toMatch(/weather.*can now be called: forecast/s);
  });

  test("hosted tools are named as ignored", async () => {
    const { response } = await create({
      tools: [{ type: "file_search" }, fn("lookup")],
      temperature: 1,
    }).withResponse();
    expect(response.headers.get("x-caretgate-ignored")).toBe("temperature, file_search");
    expect(sim.runs[0].tools.map(({ name }) => name)).toEqual(["lookup"]);
  });

  test("a demand for a hosted tool is ignored with it", async () => {
    expect((await create({ tools: [{ type: "file_search" }], tool_choice: "required" })).output_text).toBe("Hello.");
  });

  test("an image in a tool's output reaches the model, with a developer item after it", async () => {
    callTool("view");
    const [call] = (await create({ tools: [fn("view")] })).output;
    const output = {
      type: "function_call_output",
      call_id: call.call_id,
      output: [{ type: "input_image", image_url: PNG_URL }],
    };
    await create({ input: [go, call, output, { role: "developer", content: "Describe it." }], tools: [fn("view")] });
    expect(sim.runs[0].history.find(({ role }) => role === "tool").images).toHaveLength(1);
  });
});

describe("stored responses", () => {
  test("previous_response_id continues a tool loop on its run, and a chat after a restart", async () => {
    callTool("lookup");
    const tools = [fn("lookup")];
    const first = await create({ tools, instructions: "Only this once." });
    const input = [{ type: "function_call_output", call_id: first.output[0].call_id, output: "rain" }];
    const second = await create({ tools, input, instructions: "Only this once.", previous_response_id: first.id });
    expect(sim.runs).toHaveLength(1);

    await gate.restart();
    sim.script = async (run) => void run.text("Yes.");
    await create({ input: "Sure?", previous_response_id: second.id });
    expect(sim.runs[1].shown).toMatch(/Go.*lookup.*rain.*Got rain.*Sure\?/s);
    expect(sim.runs[1].rules).toEqual([]);
  });

  test("one can be fetched as it was sent, and deleted", async () => {
    const response = await create({ metadata: { a: "b" } });
    expect(await gate.openai.responses.retrieve(response.id)).toEqual(response);
    await gate.openai.responses.delete(response.id);
    await expect(gate.openai.responses.retrieve(response.id)).rejects.toMatchObject({ status: 404 });
    await expect(create({ previous_response_id: response.id })).rejects.toMatchObject({
      param: "previous_response_id",
    });
  });

  test("store: false stores nothing", async () => {
    const { id, store } = await create({ store: false });
    expect(store).toBe(false);
    await expect(gate.openai.responses.retrieve(id)).rejects.toMatchObject({ status: 404 });
  });

  test("an item can be sent back by reference", async () => {
    const [{ id }] = (await create({})).output;
    await create({ input: [go, { type: "item_reference", id }, { role: "user", content: "More" }] });
    expect(occurrences(sim.runs[1].shown, "Hello.")).toBe(2);
    await expect(create({ input: [{ type: "item_reference", id: "msg_unknown" }] })).rejects.toMatchObject({
      param: "input[0].id",
    });
  });
});

test.each([
  [
    { input: [{ role: "user", content: [{ type: "input_file", file_id: "f" }] }] },
    "input[0].content[0]: must have file_data",
  ],
  [{ input: [{ role: "robot", content: "Hi" }] }, "input[0].role"],
  [{ input: [] }, "input: must not be empty"],
  [{ tools: [{ type: "a\r\nb" }] }, "tools[0]"],
  [
    { tools: [{ type: "namespace", name: "n", description: "x".repeat(1e6), tools: Array(9).fill(fn("a")) }] },
    "tools: they come",
  ],
  [{ background: true }, "background"],
])("a bad request gets a 400 that names the cause (%#)", async (body, cause) => {
  await expect(create(body)).rejects.toThrow(`400 ${cause}`);
});

describe("required fields", () => {
  const LEFT_OUT = {
    object: "response",
    status: "completed",
    error: null,
    incomplete_details: null,
    access_programs: null,
    instructions: null,
    previous_response_id: null,
    max_output_tokens: null,
    max_tool_calls: null,
    safety_identifier: null,
    prompt_cache_key: null,
    reasoning: null,
    parallel_tool_calls: true,
    tool_choice: "auto",
    tools: [],
    text: { format: { type: "text" } },
    temperature: 1,
    top_p: 1,
    presence_penalty: 0,
    frequency_penalty: 0,
    top_logprobs: 0,
    truncation: "disabled",
    background: false,
    service_tier: "default",
    metadata: {},
    store: true,
  };
  const count = expect.any(Number);

  test("are all in a response: whole, fetched, and in each event that holds one", async () => {
    const body = { model: "auto", input: "Go", temperature: "warm" };
    const whole = await (await gate.post("/v1/responses", body)).json();
    expect(whole).toEqual({
      ...LEFT_OUT,
      id: expect.any(String),
      model: "auto",
      created_at: count,
      completed_at: count,
      output: [expect.objectContaining({ id: expect.any(String), status: "completed", role: "assistant" })],
      usage: {
        input_tokens: count,
        input_tokens_details: { cached_tokens: count, cache_write_tokens: count },
        output_tokens: count,
        output_tokens_details: { reasoning_tokens: count },
        total_tokens: count,
      },
    });
    expect(await gate.openai.responses.retrieve(whole.id)).toEqual({ ...whole, output_text: "Hello." });
    const events = await eventsOf(await gate.post("/v1/responses", { ...body, stream: true }));
    const copies = events.flatMap(({ response }) => (response ? [Object.keys(response).sort()] : []));
    expect(copies).toEqual(Array(3).fill(Object.keys(whole).sort()));
  });

  test("are filled in where a setting is repeated", async () => {
    sim.script = (run) => run.text("{}");
    const format = { type: "json_schema", name: "any", schema: { type: "object" } };
    const given = { top_p: 0.5, truncation: "auto", prompt_cache_key: "k", metadata: { a: "b" } };
    const tools = [{ type: "function", name: "bare" }];
    expect(await create({ ...given, tools, reasoning: { summary: "auto" }, text: { format } })).toMatchObject({
      ...given,
      tools: [{ name: "bare", description: null, parameters: null, strict: null }],
      reasoning: { effort: null, summary: "auto" },
      text: { format: { ...format, description: "", strict: false } },
    });
  });

  const tooLong = ["resource_exhausted", "Error", { error: 29, title: "Conversation too long", detail: "" }];
  test.for([
    ["a script", ["internal", "Broken"], "server_error"],
    ["a script", ["resource_exhausted", "Error"], "rate_limit_exceeded"],
    ["a script", tooLong, "invalid_prompt"],
    ["codex_exec/1.0", tooLong, "context_length_exceeded"],
  ])("include a code for a failure that %s knows (%#)", async ([client, failure, code]) => {
    sim.script = async (run) => {
      await run.text("Partly");
      run.fail(...failure);
    };
    const headers = { "user-agent": client };
    const response = await gate.post("/v1/responses", { model: "auto", input: "Go", stream: true }, { headers });
    expect((await eventsOf(response)).at(-1).response.error.code).toBe(code);
  });
});

describe("compaction", () => {
  const history = [
    { role: "developer", content: "Be brief." },
    { role: "user", content: "The locker is number 88." },
    { role: "assistant", content: "Noted." },
  ];
  const trigger = { type: "compaction_trigger" };
  const compact = (body) => gate.openai.responses.compact({ model: "auto", ...body }).withResponse();
  const wayOf = ({ response }) => response.headers.get("x-caretgate-continuation");

  test("continues from the checkpoint, and its output stands for the history after all data is lost", async () => {
    sim.script = (run) => run.text(run.resumed ? "Locker 88 ✓" : "Noted.");
    await create({ input: history.slice(0, 2) });
    const compacted = await compact({ input: history });
    expect(wayOf(compacted)).toBe("checkpoint");
    expect(compacted.data).toMatchObject({
      object: "response.compaction",
      output: [{ role: "developer", content: [{ text: "Be brief." }] }, { type: "compaction" }],
    });
    expect(await gate.store.ledger.latest({}, 9)).toHaveLength(2);

    gate.loseData();
    await gate.restart();
    await create({ input: [...compacted.data.output, go] });
    expect(sim.runs.at(-1).shown).toContain("Locker 88 ✓");
    expect(sim.runs.at(-1).shown).not.toContain("number 88");
  });

  test("by a trigger streams one item, from which a chain starts again", async () => {
    sim.script = (run) => run.text("Locker 88");
    const body = { model: "auto", input: [...history, trigger], stream: true, max_output_tokens: 1 };
    const events = await eventsOf(await gate.post("/v1/responses", body));
    expect(events.slice(2).map(({ type }) => type)).toEqual([
      "response.output_item.added",
      "response.output_item.done",
      "response.completed",
    ]);
    const { id, output } = events.at(-1).response;
    expect(output).toMatchObject([{ type: "compaction" }]);
    await create({ previous_response_id: id });
    expect(sim.runs[1].shown).toContain("Locker 88");
    expect(sim.runs[1].shown).not.toContain("number 88");
  });

  test("in a tool loop stays on the run, and takes the tools from a model that keeps calling them", async () => {
    sim.script = async (run) => {
      while (run.tools.length > 0) await run.call([{ name: "lookup", args: {} }]);
      run.text("Looked it up.");
    };
    const tools = [fn("lookup")];
    const [call] = (await create({ tools })).output;
    const input = [go, call, { type: "function_call_output", call_id: call.call_id, output: "heron" }, trigger];
    expect((await create({ tools, input })).output).toMatchObject([{ type: "compaction" }]);
    expect(sim.runs.map((run) => [run.tools.length, run.shown.includes("Write a summary")])).toEqual([
      [1, true],
      [0, true],
    ]);
  });

  test.for([
    [
      "many messages",
      Array.from({ length: 8 }, (_, n) => ({ role: n % 2 ? "assistant" : "user", content: "word ".repeat(500) })),
    ],
    ["one message", [{ role: "user", content: "word ".repeat(4000) }]],
  ])("works when the window is overflowed by %s", async ([, input]) => {
    await gate.restart({ models: { contextWindows: { "sim-plain": 4000 } } });
    await expect(create({ model: "sim-plain", input })).rejects.toThrow("prompt is too long");
    expect((await compact({ model: "sim-plain", input })).data.output).toMatchObject([{ type: "compaction" }]);
  });

  test("fails if the model writes no summary", async () => {
    sim.script = (run) => run.text(" ");
    await expect(compact({ input: history })).rejects.toThrow("no summary");
  });

  test("by another provider becomes a note", async () => {
    await create({ input: [{ type: "compaction", encrypted_content: "gAAAAopaque" }, go] });
    expect(sim.runs[0].shown).toContain("compacted by another provider");
    expect(sim.runs[0].shown).not.toContain("opaque");
  });
});

test("a WebSocket carries a warm-up and a tool loop on one run, and stores nothing", async () => {
  callTool("lookup");
  const { ask } = await connect(gate.url);
  const tools = [fn("lookup")];
  const warm = await ask({ tools, input: [{ role: "user", content: "Find the heron" }], generate: false });
  expect([warm.status, warm.output, sim.runs]).toEqual(["completed", [], []]);
  const { id, output } = await ask({ tools, previous_response_id: warm.id, input: [] });
  const input = [{ type: "function_call_output", call_id: output[0].call_id, output: "it" }];
  const last = await ask({ tools, previous_response_id: id, input });
  expect(last.output[0].content[0].text).toBe("Got it");
  expect(sim.runs[0].shown).toContain("Find the heron");
  expect((await gate.store.ledger.latest({}, 9)).map(({ way }) => way).sort()).toEqual(["live", "new"]);
  await expect(gate.openai.responses.retrieve(last.id)).rejects.toThrow("404");
});
