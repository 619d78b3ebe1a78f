// Raw bodies in each dialect, for tests of content that the client libraries would not let through.
import { PNG, PNG_URL } from "./gateway.ts";

const dataUrl = (type, bytes) => `data:${type};base64,${Buffer.from(bytes).toString("base64")}`;
const turn = (role) => (content) => [{ role, content }];

const chat = {
  name: "chat",
  path: "/v1/chat/completions",
  list: "messages",
  user: turn("user"),
  assistant: turn("assistant"),
  toolRound: (content) => [
    { role: "assistant", tool_calls: [{ id: "c1", type: "function", function: { name: "read", arguments: "{}" } }] },
    { role: "tool", tool_call_id: "c1", content },
  ],
  text: (text) => ({ type: "text", text }),
  image: (url = PNG_URL) => ({ type: "image_url", image_url: { url } }),
  file: (filename, type, bytes) => ({ type: "file", file: { filename, file_data: dataUrl(type, bytes) } }),
  others: [
    { type: "refusal", refusal: "No." },
    { type: "file", file: { file_id: "file_1" } },
  ],
};

const responses = {
  ...chat,
  name: "responses",
  path: "/v1/responses",
  list: "input",
  toolRound: (output) => [
    { type: "function_call", call_id: "c1", name: "read", arguments: "{}" },
    { type: "function_call_output", call_id: "c1", output },
  ],
  text: (text) => ({ type: "input_text", text }),
  image: (url = PNG_URL) => ({ type: "input_image", image_url: url }),
  file: (filename, type, bytes) => ({ type: "input_file", filename, file_data: dataUrl(type, bytes) }),
  others: [
    { type: "output_text", text: "Yes." },
    { type: "input_image", file_id: "file_1" },
  ],
};

const source = (media_type, bytes) => ({ type: "base64", media_type, data: Buffer.from(bytes).toString("base64") });

const messages = {
  ...chat,
  name: "messages",
  path: "/v1/messages",
  toolRound: (content) => [
    { role: "assistant", content: [{ type: "tool_use", id: "c1", name: "read", input: {} }] },
    { role: "user", content: [{ type: "tool_result", tool_use_id: "c1", content }] },
  ],
  image: (url) => ({ type: "image", source: url ? { type: "url", url } : source("image/png", PNG) }),
  file: (title, type, bytes) => ({ type: "document", title, source: source(type, bytes) }),
  others: [
    { type: "thinking", thinking: "Hmm.", signature: "s" },
    { type: "document", source: { type: "content", content: [{ type: "text", text: "Inner." }] } },
    { type: "search_result", title: "T", source: "S", content: [{ type: "text", text: "Found." }] },
    { type: "tool_removal", tool: { type: "tool_reference", name: "read" } },
  ],
};

const asParts = (content) => (typeof content === "string" ? [{ text: content }] : content);
const inline = (mimeType, data, displayName = undefined) => ({ inlineData: { mimeType, data, displayName } });

const gemini = {
  name: "gemini",
  path: "/v1beta/models/sim-plain:generateContent",
  list: "contents",
  blocks: "parts",
  /** There is no kind of part for images, so a file that is labelled as one is read for what it is. */
  imagesAreFiles: true,
  user: (content) => [{ role: "user", parts: asParts(content) }],
  assistant: (content) => [{ role: "model", parts: asParts(content) }],
  toolRound: (content) => [
    { role: "model", parts: [{ functionCall: { name: "read", args: {} }, thoughtSignature: "c2ln" }] },
    {
      role: "user",
      parts: [{ functionResponse: { name: "read", response: { output: "" }, parts: asParts(content) } }],
    },
  ],
  text: (text) => ({ text }),
  image: (fileUri) => (fileUri ? { fileData: { fileUri } } : inline("image/png", PNG.toString("base64"))),
  file: (name, type, bytes) => inline(type, Buffer.from(bytes).toString("base64"), name),
  unknown: { hologram: {} },
  others: [{ text: "Hmm.", thought: true }, { executableCode: { code: "1" } }, { fileData: { fileUri: "files/a" } }],
};

export const RAW_DIALECTS = [chat, responses, messages, gemini];

/** Posts a history, and gives the status, the way that it continued, and the body. */
export async function send(gate, { path, list }, history, settings = {}) {
  const response = await gate.post(path, { model: "sim-plain", [list]: history, ...settings });
  return {
    status: response.status,
    way: response.headers.get("x-caretgate-continuation"),
    body: await response.json(),
  };
}
