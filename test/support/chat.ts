export const user = (content) => ({ role: "user", content });
export const assistant = (content) => ({ role: "assistant", content });
export const result = (call, content) => ({ role: "tool", tool_call_id: call.id, content });

export const tool = (name, description = `The ${name} tool`) => ({
  type: "function",
  function: { name, description, parameters: { type: "object", properties: { q: { type: "string" } } } },
});

export const TOOLS = [tool("lookup"), tool("save")];

/** Asks through the `openai` package, and gives the one choice with what the tests look at most. */
export function chatWith(gate) {
  return async (messages, extra = {}, headers = {}) => {
    const body = { model: "sim-plain", messages: typeof messages === "string" ? [user(messages)] : messages, ...extra };
    const { data, response } = await gate.openai.chat.completions.create(body, { headers }).withResponse();
    const [{ message, finish_reason }] = data.choices;
    return {
      message,
      text: message.content,
      calls: message.tool_calls ?? [],
      finish: finish_reason,
      usage: data.usage,
      headers: response.headers,
    };
  };
}
