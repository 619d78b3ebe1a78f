// A deferred tool that is declared from the start is offered from the start, so loading it changes nothing upstream.
import { beforeEach, expect, test } from "vitest";
import { useGateway } from "../support/gateway.ts";

const gate = await useGateway();
const go = { role: "user", content: "Go" };

beforeEach(() => {
  gate.sim.script = async (run) => {
    await run.call([{ name: "tool_search", args: { query: "forecast" } }]);
    await run.call([{ name: "forecast" }]);
  };
});

test("Messages stays on its run when a search loads a tool that was declared as deferred", async () => {
  const tool = (name) => ({ name, input_schema: { type: "object" } });
  const tools = [tool("tool_search"), { ...tool("forecast"), defer_loading: true }];
  const create = (messages) => gate.anthropic.messages.create({ model: "auto", max_tokens: 1000, tools, messages });
  const { content } = await create([go]);
  const reference = { type: "tool_reference", tool_name: "forecast" };
  const found = { role: "user", content: [{ type: "tool_result", tool_use_id: content[0].id, content: [reference] }] };
  const { data, response } = await create([go, { role: "assistant", content }, found]).withResponse();
  expect(response.headers.get("x-caretgate-continuation")).toBe("live");
  expect(data.content).toMatchObject([{ type: "tool_use", name: "forecast" }]);
});

const forecast = { type: "function", name: "forecast", parameters: { type: "object" }, defer_loading: true };

test.for([
  ["as it was declared", forecast],
  ["no longer marked as deferred", { ...forecast, defer_loading: undefined }],
])("Responses stays on its run when a search returns a deferred tool %s", async ([, loaded]) => {
  const tools = [forecast, { type: "tool_search", execution: "client", parameters: { type: "object" } }];
  const create = (input) => gate.openai.responses.create({ model: "auto", tools, input });
  const [search] = (await create([go])).output;
  const found = { type: "tool_search_output", call_id: search.call_id, tools: [loaded] };
  const { data, response } = await create([go, search, found]).withResponse();
  expect(response.headers.get("x-caretgate-continuation")).toBe("live");
  expect(data.output).toMatchObject([{ type: "function_call", name: "forecast" }]);
});
