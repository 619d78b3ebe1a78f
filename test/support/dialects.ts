// One way to talk in every dialect, through their official libraries.
//
// A history is a list of { role: "user" | "system", text, image?, reminder? }, { role: "assistant", text, calls }
// and { role: "tool", id, text }. A reply is such an assistant message, with more beside it.
import { GoogleGenAI } from "@google/genai";

const SCHEMA = { type: "object", properties: { q: { type: "string" } } };

export const user = (text, image = undefined) => ({ role: "user", text, image });
export const result = (call, text) => ({ role: "tool", id: call.id, text });
export const tool = (name, description = `The ${name} tool`) => ({ name, description });
export const TOOLS = [tool("lookup"), tool("save")];

export const reminderPart = (reminder) => `<system-reminder>\n${reminder}\n</system-reminder>`;

const chat = {
  name: "chat",
  path: "/v1/chat/completions",
  body: (history, { system, tools, required, schema, parallel, maxTokens }) => ({
    messages: [...(system ? [{ role: "system", text: system }] : []), ...history].map(
      ({ role, text, image, reminder, calls, id }) => ({
        role,
        content: image
          ? [
              { type: "text", text },
              { type: "image_url", image_url: { url: image } },
            ]
          : reminder
            ? [text, reminderPart(reminder)].map((text) => ({ type: "text", text }))
            : text,
        tool_call_id: role === "tool" ? id : undefined,
        tool_calls: calls?.map(({ id, name, input }) => ({
          id,
          type: "function",
          function: { name, arguments: JSON.stringify(input) },
        })),
      }),
    ),
    tools: tools?.map((tool) => ({ type: "function", function: { ...tool, parameters: SCHEMA } })),
    tool_choice: required && "required",
    parallel_tool_calls: parallel,
    response_format: schema && { type: "json_schema", json_schema: { name: "answer", schema } },
    max_completion_tokens: maxTokens,
  }),
  create: (gate, body, options) => gate.openai.chat.completions.create(body, options),
  stream: (gate, body) => gate.openai.chat.completions.stream(body).finalChatCompletion(),
  read: ({ choices: [{ message, finish_reason }], usage }) => ({
    text: message.content ?? "",
    calls: (message.tool_calls ?? []).map(({ id, function: call }) => ({
      id,
      name: call.name,
      input: JSON.parse(call.arguments),
    })),
    isCut: finish_reason === "length",
    context: usage.prompt_tokens,
  }),
};

const responses = {
  name: "responses",
  path: "/v1/responses",
  body: (history, { system, tools, required, schema, parallel, maxTokens }) => ({
    instructions: system,
    input: history.flatMap(({ role, text, image, reminder, calls = [], id }) => {
      if (role === "tool") return { type: "function_call_output", call_id: id, output: text };
      const content = image
        ? [
            { type: "input_text", text },
            { type: "input_image", image_url: image },
          ]
        : reminder
          ? [text, reminderPart(reminder)].map((text) => ({ type: "input_text", text }))
          : text;
      const items = calls.map(({ id, name, input }) => ({
        type: "function_call",
        call_id: id,
        name,
        arguments: JSON.stringify(input),
      }));
      return text ? [{ role: role === "system" ? "developer" : role, content }, ...items] : items;
    }),
    store: false,
    tools: tools?.map((tool) => ({ type: "function", ...tool, parameters: SCHEMA })),
    tool_choice: required && "required",
    parallel_tool_calls: parallel,
    text: schema && { format: { type: "json_schema", name: "answer", schema } },
    max_output_tokens: maxTokens,
  }),
  create: (gate, body, options) => gate.openai.responses.create(body, options),
  stream: (gate, body) => gate.openai.responses.stream(body).finalResponse(),
  read: ({ output, status, usage }) => ({
    text: output.flatMap((item) => (item.type === "message" ? item.content[0].text : [])).join(""),
    calls: output
      .filter(({ type }) => type === "function_call")
      .map((call) => ({ id: call.call_id, name: call.name, input: JSON.parse(call.arguments) })),
    isCut: status === "incomplete",
    context: usage.input_tokens,
  }),
};

const messages = {
  name: "messages",
  path: "/v1/messages",
  body: (history, { system, tools, required, schema, parallel, maxTokens = 4096 }) => ({
    system,
    messages: history.map(({ role, text, image, reminder, calls = [], id }) => {
      if (role === "tool") return { role: "user", content: [{ type: "tool_result", tool_use_id: id, content: text }] };
      const source = image && { type: "base64", media_type: "image/png", data: image.split(",")[1] };
      const uses = calls.map((call) => ({ type: "tool_use", ...call }));
      return {
        role,
        content: [
          ...[text, reminder && reminderPart(reminder)].filter(Boolean).map((text) => ({ type: "text", text })),
          ...(image ? [{ type: "image", source }] : uses),
        ],
      };
    }),
    tools: tools?.map((tool) => ({ ...tool, input_schema: SCHEMA })),
    tool_choice: { type: required ? "any" : "auto", disable_parallel_tool_use: parallel === false },
    output_config: schema && { format: { type: "json_schema", schema } },
    max_tokens: maxTokens,
  }),
  create: (gate, body, options) => gate.anthropic.messages.create(body, options),
  stream: (gate, body) => gate.anthropic.messages.stream(body).finalMessage(),
  read: ({ content, stop_reason, usage }) => ({
    text: content.map((block) => block.text ?? "").join(""),
    calls: content.filter(({ type }) => type === "tool_use").map(({ id, name, input }) => ({ id, name, input })),
    isCut: stop_reason === "max_tokens",
    context: usage.input_tokens + usage.cache_read_input_tokens,
  }),
};

const geminiPath = (model, method) => `/v1beta/models/${model}:${method}`;

/** Google's library takes a request's fields in one flat `config`. */
function viaGoogle(gate, method, { model, contents, generationConfig, ...rest }, headers = undefined) {
  const { baseURL, apiKey } = gate.openai;
  const { models } = new GoogleGenAI({ apiKey, vertexai: false, httpOptions: { baseUrl: new URL(baseURL).origin } });
  return models[method]({
    model,
    contents,
    config: { ...rest, ...generationConfig, abortSignal: gate.signal, httpOptions: { headers } },
  });
}

const gemini = {
  name: "gemini",
  path: geminiPath("sim-plain", "generateContent"),
  streamPath: (model) => geminiPath(model, "streamGenerateContent?alt=sse"),
  /** The API has no way to ask for one call at a time. */
  isAlwaysParallel: true,
  body(history, { system, tools, required, schema, maxTokens }) {
    const names = new Map(history.flatMap(({ calls = [] }) => calls.map(({ id, name }) => [id, name])));
    const partsOf = ({ role, text, image, reminder, calls = [], id }) =>
      role === "tool"
        ? [{ functionResponse: { id, name: names.get(id), response: { output: text } } }]
        : [
            ...[text, reminder && reminderPart(reminder)].filter(Boolean).map((text) => ({ text })),
            ...(image ? [{ inlineData: { mimeType: "image/png", data: image.split(",")[1] } }] : []),
            ...calls.map(({ id, name, input }) => ({ functionCall: { id, name, args: input } })),
          ];
    return {
      systemInstruction: system && { parts: [{ text: system }] },
      contents: history.map((message) => ({
        role: message.role === "assistant" ? "model" : "user",
        parts: partsOf(message),
      })),
      tools: tools && [{ functionDeclarations: tools.map((tool) => ({ ...tool, parametersJsonSchema: SCHEMA })) }],
      toolConfig: required && { functionCallingConfig: { mode: "ANY" } },
      generationConfig: {
        responseMimeType: schema && "application/json",
        responseJsonSchema: schema,
        maxOutputTokens: maxTokens,
        thinkingConfig: { includeThoughts: true },
      },
    };
  },
  create: (gate, body, { headers }) => ({
    async withResponse() {
      const data = await viaGoogle(gate, "generateContent", body, headers);
      return { data, response: { headers: new Headers(data.sdkHttpResponse.headers) } };
    },
  }),
  async stream(gate, body) {
    const chunks = await Array.fromAsync(await viaGoogle(gate, "generateContentStream", body));
    const parts = chunks.flatMap(({ candidates }) => candidates[0].content.parts);
    const { candidates, usageMetadata } = chunks.at(-1);
    return { candidates: [{ ...candidates[0], content: { parts } }], usageMetadata };
  },
  read: ({ candidates: [{ content, finishReason }], usageMetadata }) => ({
    text: content.parts.map(({ text, thought }) => (thought ? "" : (text ?? ""))).join(""),
    calls: content.parts.flatMap(({ functionCall: call }) =>
      call ? { id: call.id, name: call.name, input: call.args } : [],
    ),
    isCut: finishReason === "MAX_TOKENS",
    context: usageMetadata.promptTokenCount,
  }),
};

export const DIALECTS = [chat, responses, messages, gemini];

/** Such as `live`, or `rebuilt: run_gone`. */
export function wayOf({ headers }) {
  return [headers.get("x-caretgate-continuation"), headers.get("x-caretgate-rebuild-reason")]
    .filter(Boolean)
    .join(": ");
}

export function speak(gate, dialect) {
  const bodyOf = (history, options) => ({ model: options.model ?? "sim-plain", ...dialect.body(history, options) });
  return {
    async ask(history, options = {}) {
      const { data, response } = await dialect
        .create(gate, bodyOf(history, options), { headers: options.headers })
        .withResponse();
      return { role: "assistant", ...dialect.read(data), way: wayOf(response) };
    },
    async stream(history, options = {}) {
      return { role: "assistant", ...dialect.read(await dialect.stream(gate, bodyOf(history, options))) };
    },
    /** The raw response to a streamed request. */
    post(history, options = {}) {
      const body = bodyOf(history, options);
      return gate.post(dialect.streamPath?.(body.model) ?? dialect.path, { ...body, stream: true }, options);
    },
  };
}
