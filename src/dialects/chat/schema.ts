import { z } from "zod";
import { imageUrl, jsonObject, list, name, stopSequences, toolList } from "../common/parse.ts";

const text = z.object({ type: z.literal("text"), text: z.string() });
const refusal = z.object({ type: z.literal("refusal"), refusal: z.string() });
const image = z.object({
  type: z.literal("image_url"),
  image_url: z.union([imageUrl, z.object({ url: imageUrl })], "must be an object with a url"),
});

function content<T>(part: z.ZodType<T>): z.ZodType<string | T[]> {
  return z.union([z.string(), list(part)], "must be a string or an array of parts");
}

const richContent = content(
  z.discriminatedUnion("type", [text, image], "must be text or image_url, since Cursor takes no audio or files"),
);

const call = z.object({
  id: z.string().min(1),
  function: z.object({ name: z.string(), arguments: z.string().nullish() }),
});

const message = z.discriminatedUnion(
  "role",
  [
    z.object({ role: z.enum(["system", "developer"]), content: content(text) }),
    z.object({ role: z.literal("user"), content: richContent }),
    z.object({
      role: z.literal("assistant"),
      content: content(z.discriminatedUnion("type", [text, refusal], "must be text or refusal")).nullish(),
      tool_calls: list(call).nullish(),
    }),
    z.object({ role: z.literal("tool"), tool_call_id: z.string().min(1), content: richContent.nullish() }),
  ],
  "must be system, developer, user, assistant or tool",
);

const tool = z.object({
  type: z.literal("function", "must be function"),
  function: z.object({ name, description: z.string().nullish(), parameters: jsonObject.nullish() }),
});

const namedTool = z.object({ type: z.literal("function"), function: z.object({ name }) });

const toolChoice = z.union(
  [
    z.enum(["auto", "none", "required"]),
    z.discriminatedUnion("type", [
      namedTool,
      z.object({
        type: z.literal("allowed_tools"),
        allowed_tools: z.object({ mode: z.enum(["auto", "required"]), tools: toolList(namedTool) }),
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
export const chatRequest = z.object({
  model: name,
  messages: list(message).refine((messages) => messages.length > 0, "must not be empty"),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  tools: toolList(tool).nullish(),
  tool_choice: toolChoice.nullish(),
  parallel_tool_calls: z.boolean().nullish(),
  response_format: responseFormat.nullish(),
  reasoning_effort: name.nullish(),
  stop: z.preprocess((stop) => (typeof stop === "string" ? [stop] : stop), stopSequences.nullish()).optional(),
  max_tokens: z.int().positive().nullish(),
  max_completion_tokens: z.int().positive().nullish(),
  n: z.literal(1, "must be 1, since Cursor makes one reply at a time").nullish(),
  functions: z.null("is not supported; use tools").optional(),
});

export type ChatRequest = z.infer<typeof chatRequest>;
export type ChatMessage = z.infer<typeof message>;
export type ChatPart = z.infer<typeof text | typeof refusal | typeof image>;
