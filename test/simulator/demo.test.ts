import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { historyAsPrompt } from "../../src/backends/cursor/history.ts";
import { textPart } from "../../src/core/transcript.ts";
import { demoScript } from "../../src/simulator/demo.ts";
import { sampleArguments } from "../../src/simulator/sample-arguments.ts";
import { sdkOnSimulator } from "./sdk.ts";

const { turn } = await sdkOnSimulator();

async function demo(names, message = "Hello") {
  const calls = [];
  const inputSchema = { type: "object", properties: { command: { type: "string" } }, required: ["command"] };
  const execute = (name) => (args) => calls.push([name, args.command]) && "Sunny";
  const customTools = Object.fromEntries(names.map((name) => [name, { inputSchema, execute: execute(name) }]));
  const played = await turn((run) => demoScript(Object.assign(run, { delay: async () => {} })), {
    message,
    local: { customTools },
  });
  return { calls, answer: played.result.result, deltas: played.of("text-delta") };
}

test.each([
  [["bash", "edit", "webfetch", "todowrite", "read", "glob"], "glob"],
  [["exec_command", "apply_patch", "view_image", "list_mcp_resources"], "exec_command"],
  [["sendEmail", "weather"], "weather"],
])("of %j it calls %s, once, and reports the result", async (names, chosen) => {
  const { calls, answer } = await demo(names);
  expect(calls).toEqual([[chosen, "echo simulated"]]);
  expect(answer).toMatch(/simulated.*Sunny/);
});

test("it calls no tool that looks as if it changes things, and streams word by word", async () => {
  const { calls, answer, deltas } = await demo(["delete_list", "TodoWrite", "run_sql"]);
  expect(calls).toEqual([]);
  expect(answer).toContain("simulated");
  expect(deltas).toHaveLength(answer.split(" ").length);
});

test("a rebuilt history gets a call only if it does not end in a result", async () => {
  const question = { role: "user", content: [textPart("Weather?")] };
  const history = [
    question,
    { role: "assistant", text: "", calls: [{ id: "c", name: "weather", input: {} }] },
    { role: "tool", callId: "c", content: [textPart("Rainy")], isError: false },
    { role: "system", content: [textPart("A reminder")] },
  ];
  const answered = await demo(["weather"], historyAsPrompt(history, String).text);
  expect(answered).toMatchObject({ calls: [], answer: expect.stringContaining('"Rainy"') });
  expect((await demo(["weather"], historyAsPrompt([...history, question], String).text)).calls).toHaveLength(1);
});

test("made-up arguments fit their schema", () => {
  const properties = {
    unit: { enum: ["c", "f"] },
    days: { type: "integer", exclusiveMinimum: 3 },
    ratio: { type: "number", maximum: 0.5 },
    code: { type: ["null", "string"], minLength: 8, maxLength: 8 },
    stops: { type: "array", minItems: 2, items: { $ref: "#/$defs/stop" } },
    either: { anyOf: [{ type: "boolean" }, { const: 1 }] },
  };
  const stop = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
  const schema = { type: "object", properties, required: Object.keys(properties), $defs: { stop } };
  const validate = new Ajv().compile(schema);
  validate(sampleArguments(schema));
  expect(validate.errors).toBeNull();
});

test("a schema that requires itself still gets an answer", () => {
  expect(sampleArguments({ type: "object", properties: { a: { $ref: "#" } }, required: ["a"] })).toHaveProperty("a");
});
