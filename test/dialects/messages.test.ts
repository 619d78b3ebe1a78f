import { expect, test } from "vitest";
import { PNG, useGateway } from "../support/gateway.ts";

const gate = await useGateway();
const { sim } = gate;
const go = { role: "user", content: "Go" };
const request = (body) => ({ model: "auto", max_tokens: 1000, messages: [go], ...body });
const create = (body) => gate.anthropic.messages.create(request(body));
const stream = (body) => gate.anthropic.messages.stream(request(body)).finalMessage();
const tool = (name) => ({ name, input_schema: { type: "object" } });
const text = (text) => ({ type: "text", text });
const image = { type: "image", source: { type: "base64", media_type: "image/png", data: PNG.toString("base64") } };

test("a loop stays on its run while the billing stamp changes and thinking is sent back", async () => {
  sim.script = async (run) => {
    run.think("Hmm.");
    await run.call([{ name: "lookup", args: {} }]);
    run.text("Done.");
  };
  const system = (stamp) => [
    text(`x-anthropic-billing-header: cc_version=${stamp};`),
    text("Be brief."),
    text("Be kind."),
  ];
  const first = await stream({ system: system(1), tools: [tool("lookup")] });
  expect(first).toMatchObject({
    stop_reason: "tool_use",
    content: [{ type: "thinking", thinking: "Hmm.", signature: expect.stringMatching(/./) }, { type: "tool_use" }],
  });

  const result = {
    type: "tool_result",
    tool_use_id: first.content[1].id,
    is_error: true,
    content: [text("Failed"), image],
  };
  const messages = [
    go,
    { role: "assistant", content: first.content },
    { role: "user", content: [result, text("Hurry.")] },
  ];
  const second = await stream({ system: system(2), tools: [tool("lookup")], messages });
  expect(second.id).not.toBe(first.id);
  expect(sim.runs.map(({ rules }) => rules)).toEqual([["Be brief.\n\nBe kind."]]);
  expect(sim.runs[0].history.find(({ role }) => role === "tool")).toMatchObject({
    isError: true,
    text: expect.stringMatching(/Failed.*Hurry\./s),
    images: [{ data: PNG }],
  });
});

test("a tool that a search brings in mid-loop can be called", async () => {
  sim.script = async (run) => void (await run.call([{ name: run.tools.at(-1).name, args: {} }]));
  const { content } = await create({ tools: [tool("ToolSearch")] });
  const found = {
    type: "tool_result",
    tool_use_id: content[0].id,
    content: [{ type: "tool_reference", tool_name: "Fetch" }],
  };
  const second = await create({
    tools: [tool("ToolSearch"), { ...tool("Fetch"), defer_loading: true }],
    messages: [go, { role: "assistant", content }, { role: "user", content: [found] }],
  });
  expect(second.content).toMatchObject([{ type: "tool_use", name: "Fetch" }]);
  expect(sim.runs[1].shown).toContain("The tool Fetch can now be called.");
});

test("thinking is left out when it is disabled, and a budget sets the effort", async () => {
  sim.script = async (run) => {
    run.think("Hmm.");
    run.text("Hello.");
  };
  for (const ask of [create, stream]) {
    expect((await ask({ thinking: { type: "disabled" } })).content).toMatchObject([text("Hello.")]);
  }
  await create({ model: "sim-thinker", thinking: { type: "enabled", budget_tokens: 30_000 } });
  expect(sim.runs[2].model.parameters.reasoning).toBe("high");
});

test.each([
  ["claude-opus-4-6", { type: "enabled", budget_tokens: 31_999 }, undefined, { thinking: "true", effort: "high" }],
  ["claude-sonnet-4", { type: "adaptive" }, undefined, { thinking: "true" }],
  ["claude-sonnet-4", undefined, "high", { thinking: "false" }],
  ["claude-sonnet-4-6", { type: "disabled" }, undefined, { thinking: "false", effort: "medium" }],
  ["sim-sparse", { type: "disabled" }, "max", { thinking: "false", effort: "high" }],
])("%s with thinking %j and effort %s runs as %j", async (model, thinking, effort, variant) => {
  await create({ model, thinking, output_config: { effort } });
  expect(sim.runs[0].variant).toMatchObject(variant);
});

test("a loop stays on its run when thinking and effort change, but not when the context does", async () => {
  sim.script = async (run) => {
    for (;;) await run.call([{ name: "lookup", args: {} }]);
  };
  const messages = [go];
  const step = async (body) => {
    const { content } = await create({ model: "opus", tools: [tool("lookup")], messages, ...body });
    const result = { type: "tool_result", tool_use_id: content[0].id, content: "Found." };
    messages.push({ role: "assistant", content }, { role: "user", content: [result] });
    return sim.runs.length;
  };
  await step({ thinking: { type: "enabled", budget_tokens: 2000 } });
  expect([await step({}), await step({ thinking: { type: "disabled" } })]).toEqual([1, 1]);
  expect([await step({ model: "opus[1m]" }), await step({ model: "opus[context=1m]" })]).toEqual([2, 2]);
});

test("the beta for a million tokens chooses that context, where the model has it", async () => {
  for (const model of ["opus", "haiku"]) {
    const reply = await gate.anthropic.beta.messages.create(
      request({ model, betas: ["other", "context-1m-2025-08-07"] }),
    );
    expect(reply.model).toBe(model);
  }
  expect(sim.runs.map((run) => run.window)).toEqual([1_000_000, 200_000]);
});

test("cache reads are apart from input", async () => {
  sim.script = async (run) => {
    run.usage = { input: 1000, output: 5, cacheRead: 900 };
    run.text("Hello.");
  };
  for (const ask of [create, stream]) {
    expect((await ask({})).usage).toMatchObject({ input_tokens: 100, cache_read_input_tokens: 900, output_tokens: 5 });
  }
});

test("the stop sequence that ended the reply is named", async () => {
  expect(await stream({ stop_sequences: ["zz", "ll"] })).toMatchObject({
    content: [text("He")],
    stop_reason: "stop_sequence",
    stop_sequence: "ll",
  });
});

test("a text document reaches the model, and a server tool is named as ignored", async () => {
  const document = {
    type: "document",
    title: "Notes",
    source: { type: "text", media_type: "text/plain", data: "Buy milk" },
  };
  const tools = [{ type: "web_fetch_20250910", name: "web_fetch" }];
  const { response } = await create({
    messages: [{ role: "user", content: [document] }],
    tools,
    tool_choice: { type: "tool", name: "web_fetch" },
  }).withResponse();
  expect(sim.runs[0].prompt.text).toMatch(/Notes.*Buy milk/s);
  expect(response.headers.get("x-caretgate-ignored")).toBe("web_fetch_20250910");
});

test.each([
  [
    { type: "document", source: { type: "base64", media_type: "application/pdf", data: "AA==" } },
    /content\[0\]: .*not a PDF/,
  ],
  [{ type: "container_upload", file_id: "f" }, /content\[0\]\.type: "container_upload"/],
  [{ ...image, source: { ...image.source, data: "%" } }, /source\.data: must be base64/],
])("%j gets a 400 that names it", async (block, cause) => {
  await expect(create({ messages: [{ role: "user", content: [block] }] })).rejects.toMatchObject({
    status: 400,
    error: { type: "error", error: { type: "invalid_request_error", message: expect.stringMatching(cause) } },
  });
});

test("count_tokens grows with the request, and asks nothing of Cursor", async () => {
  const count = async (body) =>
    (await gate.anthropic.messages.countTokens({ model: "any", messages: [go], ...body })).input_tokens;
  expect((await count({ system: "four".repeat(500) })) - (await count({}))).toBe(500);
  expect(await count({ tools: [tool("lookup")] })).toBeGreaterThan(await count({}));
  expect(sim.runs).toEqual([]);
});

test("the models, and their errors, come in Anthropic's shape", async () => {
  const models = await Array.fromAsync(gate.anthropic.models.list());
  expect(models).toContainEqual(expect.objectContaining({ id: "sim-plain", type: "model", max_input_tokens: 200_000 }));
  await expect(gate.anthropic.models.retrieve("absent")).rejects.toMatchObject({
    error: { error: { type: "not_found_error" } },
  });
});

test("messages, events, errors and models have every field that Anthropic requires", async () => {
  gate.sim.script = async (run) => {
    run.text("Looking.");
    await run.call([{ name: "lookup", args: {} }]);
  };
  const tools = [{ name: "lookup", input_schema: { type: "object" } }];
  const body = { model: "auto", max_tokens: 99, tools, messages: [{ role: "user", content: "Go" }] };
  const { messages, models } = gate.anthropic;
  for (const message of [await messages.create(body), await messages.stream(body).finalMessage()]) {
    expect(message).toMatchObject({
      container: null,
      stop_details: null,
      diagnostics: null,
      content: [{ citations: null }, { caller: { type: "direct" } }],
      usage: {
        cache_creation: null,
        inference_geo: null,
        server_tool_use: null,
        service_tier: null,
        speed: null,
        output_tokens_details: { thinking_tokens: 0 },
      },
    });
  }
  const refusal = await gate.post("/v1/messages", {});
  expect((await refusal.json()).request_id).toBe(refusal.headers.get("request-id"));
  expect(await models.retrieve("auto")).toMatchObject({ lifecycle: "active", capabilities: null, max_tokens: null });
});
