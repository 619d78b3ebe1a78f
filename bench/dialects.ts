// How a client of each API writes a conversation, and reads a streamed reply.
import type { Tool } from "../src/core/transcript.ts";

export interface Call {
  readonly id: string;
  readonly name: string;
  arguments: string;
}

export interface Reply {
  readonly deltas: string[];
  readonly calls: Call[];
}

export interface Dialect {
  readonly name: string;
  readonly path: string;
  body(system: string, history: readonly object[], tools: readonly Tool[]): object;
  /** Adds what one event says to the reply. */
  read(data: string, reply: Reply): void;
  /** The calls and their results, as they go into the history. */
  step(calls: readonly Call[], resultOf: (call: Call) => string): object[];
}

export const chat: Dialect = {
  name: "Chat",
  path: "/v1/chat/completions",
  body: (content, history, tools) => ({
    messages: [{ role: "system", content }, ...history],
    tools: tools.map(({ inputSchema, ...tool }) => ({
      type: "function",
      function: { ...tool, parameters: inputSchema },
    })),
  }),
  read(data, { deltas, calls }) {
    if (data === "[DONE]") return;
    const { content, tool_calls = [] } = JSON.parse(data).choices[0].delta;
    if (content) deltas.push(content);
    for (const call of tool_calls) calls.push({ id: call.id, ...call.function });
  },
  step: (calls, resultOf) => [
    { role: "assistant", tool_calls: calls.map(({ id, ...call }) => ({ id, type: "function", function: call })) },
    ...calls.map((call) => ({ role: "tool", tool_call_id: call.id, content: resultOf(call) })),
  ],
};

const responses: Dialect = {
  name: "Responses",
  path: "/v1/responses",
  body: (instructions, input, tools) => ({
    instructions,
    input,
    // As Codex does: a client that sends the whole history has no use for a stored copy.
    store: false,
    tools: tools.map(({ inputSchema, ...tool }) => ({ type: "function", ...tool, parameters: inputSchema })),
  }),
  read(data, { deltas, calls }) {
    const { type, delta, item } = JSON.parse(data);
    if (type === "response.output_text.delta") deltas.push(delta);
    if (type === "response.output_item.done" && item.type === "function_call") {
      calls.push({ id: item.call_id, name: item.name, arguments: item.arguments });
    }
  },
  step: (calls, resultOf) => [
    ...calls.map(({ id, ...call }) => ({ type: "function_call", call_id: id, ...call })),
    ...calls.map((call) => ({ type: "function_call_output", call_id: call.id, output: resultOf(call) })),
  ],
};

const messages: Dialect = {
  name: "Messages",
  path: "/v1/messages",
  body: (system, history, tools) => ({
    system,
    messages: history,
    max_tokens: 64_000,
    tools: tools.map(({ inputSchema, ...tool }) => ({ ...tool, input_schema: inputSchema })),
  }),
  read(data, { deltas, calls }) {
    const { delta, content_block: block } = JSON.parse(data);
    if (delta?.text) deltas.push(delta.text);
    if (block?.type === "tool_use") calls.push({ id: block.id, name: block.name, arguments: "" });
    if (delta?.partial_json) (calls.at(-1) as Call).arguments += delta.partial_json;
  },
  step: (calls, resultOf) => [
    {
      role: "assistant",
      content: calls.map(({ id, name, arguments: input }) => ({
        type: "tool_use",
        id,
        name,
        input: JSON.parse(input),
      })),
    },
    {
      role: "user",
      content: calls.map((call) => ({ type: "tool_result", tool_use_id: call.id, content: resultOf(call) })),
    },
  ],
};

export const DIALECTS: readonly Dialect[] = [chat, responses, messages];
