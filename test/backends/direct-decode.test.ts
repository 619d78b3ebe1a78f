import { create, toBinary } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { decode } from "../../src/backends/direct/decode.ts";
import { AgentServerMessageSchema } from "../../src/wire/gen/agent/v1/service_pb.ts";

const LONG = "x".repeat(300);

function throughWire(update) {
  const message = create(AgentServerMessageSchema, { message: { case: "update", value: { update } } });
  return decode(toBinary(AgentServerMessageSchema, message)).value.update;
}

const display = (name, tool) => ({ case: name, value: { callId: "tool_1", toolCall: { tool }, modelCallId: "step" } });

test.each(["toolCallStarted", "toolCallCompleted"])(
  "%s for a client's tool keeps its kind, and is not read",
  (name) => {
    const update = throughWire(display(name, { case: "mcp", value: { args: { name: LONG } } }));
    expect([update.case, update.value.toolCall]).toEqual([name, undefined]);
  },
);

test("a search and a long delta are read whole", () => {
  const search = display("toolCallCompleted", { case: "webSearch", value: { args: { searchTerm: LONG } } });
  expect(throughWire(search)).toMatchObject(search);
  expect(throughWire({ case: "textDelta", value: { text: LONG } }).value.text).toBe(LONG);
});
