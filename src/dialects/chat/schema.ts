import { z } from "zod";
import { fileData, lenientContent, lenientList } from "../common/content.ts";
import { callId, imageUrl, jsonObject, kinds, name, stopSequences, tokenLimit, toolList } from "../common/parse.ts";

const text = z.object({ type: z.literal("text"), text: z.string() });
const refusal = z.object({ type: z.literal("refusal"), refusal: z.string() });
const image = z.object({
  type: z.literal("image_url"),
  image_url: z.union([imageUrl, z.object({ url: imageUrl })], "must be an object with a url"),
});

const file = z.object({
  type: z.literal("file"),
  file: z.object({ filename: z.string().nullish(), file_data: fileData }),
});

const part = kinds(text, refusal, image, file);
const content = lenientContent(part);

const call = z.union([
  z.object({ id: callId, function: z.object({ name: z.string(), arguments: z.string().nullish() }) }),
  z.object({ id: callId, custom: z.object({ name: z.string(), input: z.string() }) }),
]);

const message = z.discriminatedUnion(
  "role",
  [
    z.object({ role: z.enum(["system", "developer"]), content }),
    z.object({ role: z.literal("user"), content }),
    z.object({
      role: z.literal("assistant"),
      content: content.nullish(),
      tool_calls: lenientList(call).nullish(),
    }),
    z.object({ role: z.literal("tool"), tool_call_id: callId, content: content.nullish() }),
  ],
  "must be system, developer, user, assistant or tool",
);

const description = z.string().nullish();
const grammar = z.object({ syntax: z.string(), definition: z.string() });

const tool = kinds(
  z.object({
    type: z.literal("function"),
    function: z.object({ name, description, parameters: jsonObject.nullish() }),
  }),
  z.object({
    type: z.literal("custom"),
    custom: z.object({ name, description, format: z.object({ grammar: grammar.nullish() }).nullish() }),
  }),
);

const toolChoice = z.union(
  [
    z.enum(["auto", "none", "required"]),
    z.discriminatedUnion("type", [
      ...tool.options,
      z.object({
        type: z.literal("allowed_tools"),
        allowed_tools: z.object({ mode: z.enum(["auto", "required"]), tools: toolList(tool) }),
      }),
    ]),
  ],
  "must be auto, none, required or an object that names a function",
);

const responseFormat = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["text", "json_object"]) }),
  z.object({ type: z.literal("json_schema"), json_schema: z.object({ schema: jsonObject.nullish() }) }),
]);

/** Fields that are not listed are accepted, and dropped. */
export const chatRequest = z.compile(
  z.object({
    model: name,
    messages: lenientList(message).refine((messages) => messages.length > 0, "must not be empty"),
    stream: z.boolean().nullish(),
    stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
    tools: toolList(tool).nullish(),
    tool_choice: toolChoice.nullish(),
    parallel_tool_calls: z.boolean().nullish(),
    web_search_options: jsonObject.nullish(),
    response_format: responseFormat.nullish(),
    reasoning_effort: name.nullish(),
    stop: z.preprocess((stop) => (typeof stop === "string" ? [stop] : stop), stopSequences.nullish()).optional(),
    max_tokens: tokenLimit,
    max_completion_tokens: tokenLimit,
    n: z.literal(1, "must be 1, since Cursor makes one reply at a time").nullish(),
    audio: z.null("is not supported, since Cursor answers in text").optional(),
    functions: z.null("is not supported; use tools").optional(),
  }),
);

export type ChatRequest = z.infer<typeof chatRequest>;
export type ChatMessage = z.infer<typeof message>;
export type ChatPart = z.infer<typeof part>;
export type ChatTool = z.infer<typeof tool>;
