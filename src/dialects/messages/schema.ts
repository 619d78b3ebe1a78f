import { z } from "zod";
import {
  callId,
  hostedToolType,
  imageBase64,
  imageUrl,
  isJsonObject,
  jsonObject,
  kinds,
  list,
  name,
  stopSequences,
  textOrList,
  toolList,
} from "../common/parse.ts";

const text = z.object({ type: z.literal("text"), text: z.string() });

const image = z.object({
  type: z.literal("image"),
  source: kinds(
    z.object({
      type: z.literal("base64"),
      media_type: z.string().regex(/^image\/[\w.+-]+$/, "must be the type of an image, such as image/png"),
      data: imageBase64,
    }),
    z.object({ type: z.literal("url"), url: imageUrl }),
  ),
});

const document = z.object({
  type: z.literal("document"),
  title: z.string().nullish(),
  context: z.string().nullish(),
  source: z.discriminatedUnion(
    "type",
    [
      z.object({ type: z.literal("text"), data: z.string() }),
      z.object({ type: z.literal("content"), content: textOrList(kinds(text, image)) }),
    ],
    "a PDF or file document cannot be sent to Cursor; send its text",
  ),
});

const searchResult = z.object({
  type: z.literal("search_result"),
  title: z.string(),
  source: z.string(),
  content: list(text),
});

const toolReference = z.object({ type: z.literal("tool_reference"), tool_name: z.string() });

const material = kinds(text, image, document, searchResult, toolReference);

const toolResult = z.object({
  type: z.literal("tool_result"),
  tool_use_id: callId,
  content: textOrList(material).nullish(),
  is_error: z.boolean().nullish(),
});

const assistantBlock = kinds(
  text,
  z.object({ type: z.literal("tool_use"), id: callId, name: z.string(), input: jsonObject }),
  // Traces of reasoning, and of tools that another provider ran. They are accepted, and dropped.
  z.object({
    type: z.enum([
      "thinking",
      "redacted_thinking",
      "server_tool_use",
      "web_search_tool_result",
      "web_fetch_tool_result",
      "tool_search_tool_result",
    ]),
  }),
);

const message = z.discriminatedUnion(
  "role",
  [
    z.object({ role: z.enum(["user", "system"]), content: textOrList(kinds(...material.options, toolResult)) }),
    z.object({ role: z.literal("assistant"), content: textOrList(assistantBlock) }),
  ],
  "must be user, assistant or system",
);

/** A tool with a type of its own is defined by Anthropic, and has no schema that we could show the model. */
const tool = z.preprocess(
  (value) => {
    if (!isJsonObject(value)) return value;
    return (value.type ?? "custom") === "custom"
      ? { ...value, type: "custom" }
      : { type: "hosted", kind: value.type, name: value.name };
  },
  kinds(
    z.object({ type: z.literal("custom"), name, description: z.string().nullish(), input_schema: jsonObject }),
    z.object({ type: z.literal("hosted"), kind: hostedToolType, name: name.optional() }),
  ),
);

const disableParallel = { disable_parallel_tool_use: z.boolean().nullish() };

const toolChoice = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["auto", "any", "none"]), ...disableParallel }),
  z.object({ type: z.literal("tool"), name, ...disableParallel }),
]);

const format = z.object({ type: z.literal("json_schema"), schema: jsonObject });

/** Fields that are not listed are accepted, and dropped. */
export const messagesRequest = z.compile(
  z.object({
    model: name,
    system: textOrList(kinds(text)).nullish(),
    messages: list(message).refine((messages) => messages.length > 0, "must not be empty"),
    stream: z.boolean().nullish(),
    max_tokens: z.int().positive().nullish(),
    stop_sequences: stopSequences.nullish(),
    tools: toolList(tool).nullish(),
    tool_choice: toolChoice.nullish(),
    thinking: z.object({ type: z.string(), budget_tokens: z.number().nullish() }).nullish(),
    output_config: z.object({ effort: name.nullish(), format: format.nullish() }).nullish(),
    output_format: format.nullish(),
  }),
);

export type MessagesRequest = z.infer<typeof messagesRequest>;
export type WireMessage = z.infer<typeof message>;
export type Material = z.infer<typeof material>;
