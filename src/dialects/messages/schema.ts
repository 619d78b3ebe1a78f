import { z } from "zod";
import { fileData, fileLink, lenientContent, lenientList } from "../common/content.ts";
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
  tokenLimitOrZero,
  toolList,
} from "../common/parse.ts";
import { ignoredSearchOptions } from "../common/search.ts";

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
      z.object({ type: z.literal("content"), content: lenientContent(kinds(text, image)) }),
      z.object({ type: z.literal("base64"), media_type: name.nullish(), data: fileData }),
      z.object({ type: z.literal("url"), url: fileLink }),
    ],
    "must be base64, url, text or content, since Cursor has no store of files",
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
  content: lenientContent(material).nullish(),
  is_error: z.boolean().nullish(),
});

/** A tool with a type of its own is defined by Anthropic, and has no schema that we could show the model. */
const tool = z.preprocess(
  (value) => {
    if (!isJsonObject(value)) return value;
    return (value.type ?? "custom") === "custom"
      ? { ...value, type: "custom" }
      : { type: "hosted", kind: value.type, name: value.name, searchOptions: ignoredSearchOptions(value) };
  },
  kinds(
    z.object({ type: z.literal("custom"), name, description: z.string().nullish(), input_schema: jsonObject }),
    z.object({
      type: z.literal("hosted"),
      kind: hostedToolType,
      name: name.optional(),
      searchOptions: z.array(z.string()),
    }),
  ),
);

const changedTool = kinds(
  z.object({ type: z.literal("tool_reference"), name }),
  z.object({ type: z.literal("tool_definition"), definition: tool }),
  // Tools that Anthropic's own MCP client would call.
  z.object({ type: z.enum(["mcp_tool_reference", "mcp_toolset_reference"]) }),
);

const toolChange = z.object({ type: z.enum(["tool_addition", "tool_removal"]), tool: changedTool });

const userBlock = kinds(...material.options, toolResult, toolChange);

const assistantBlock = kinds(
  text,
  z.object({ type: z.literal("tool_use"), id: callId, name: z.string(), input: jsonObject }),
  z.object({ type: z.literal("compaction"), content: z.string() }),
  // Other kinds are dropped too. These are in most histories, and are listed so that they cost no failed parse.
  z.object({ type: z.enum(["thinking", "redacted_thinking", "server_tool_use", "web_search_tool_result"]) }),
);

const message = z.discriminatedUnion(
  "role",
  [
    z.object({ role: z.enum(["user", "system"]), content: lenientContent(userBlock) }),
    z.object({ role: z.literal("assistant"), content: lenientContent(assistantBlock) }),
  ],
  "must be user, assistant or system",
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
    messages: lenientList(message).refine((messages) => messages.length > 0, "must not be empty"),
    stream: z.boolean().nullish(),
    max_tokens: tokenLimitOrZero,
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
export type UserBlock = z.infer<typeof userBlock>;
export type ToolChange = z.infer<typeof toolChange>;
export type WireTool = z.infer<typeof tool>;
