import { z } from "zod";
import { fileData, fileLink, lenientContent, lenientList, type Unread } from "../common/content.ts";
import {
  callId,
  hostedToolType,
  imageUrl,
  isJsonObject,
  jsonObject,
  kinds,
  name,
  tokenLimit,
  toolList,
} from "../common/parse.ts";
import { ignoredSearchOptions } from "../common/search.ts";

const description = z.string().nullish();

const functionTool = z.object({ type: z.literal("function"), name, description, parameters: jsonObject.nullish() });

const customTool = z.object({
  type: z.literal("custom"),
  name,
  description,
  format: z.object({ syntax: z.string().nullish(), definition: z.string().nullish() }).nullish(),
});

const clientTool = kinds(
  functionTool,
  customTool,
  z.object({ type: z.literal("namespace"), name, description, tools: toolList(kinds(functionTool, customTool)) }),
  z.object({ type: z.literal("tool_search"), description, parameters: jsonObject.nullish() }),
  z.object({ type: z.literal("hosted"), kind: hostedToolType, searchOptions: z.array(z.string()) }),
);

/** Whatever the client does not run itself becomes `hosted`, so that kinds invented later are accepted too. */
const tool = z.preprocess((value) => {
  if (!isJsonObject(value) || typeof value.type !== "string") return value;
  const { type, execution } = value;
  const isClients =
    type === "tool_search" ? execution === "client" : ["function", "custom", "namespace"].includes(type);
  return isClients ? value : { type: "hosted", kind: type, searchOptions: ignoredSearchOptions(value) };
}, clientTool);

const part = kinds(
  z.object({ type: z.enum(["input_text", "output_text", "text"]), text: z.string() }),
  z.object({ type: z.literal("refusal"), refusal: z.string() }),
  z.object({ type: z.literal("input_image"), image_url: imageUrl }),
  z
    .object({
      type: z.literal("input_file"),
      filename: z.string().nullish(),
      file_data: fileData.nullish(),
      file_url: fileLink.nullish(),
    })
    .refine(
      (file) => file.file_data || file.file_url,
      "must have file_data or file_url, since Cursor has no store of files",
    ),
  // Behind a provider of the user's own, Codex's agents put plain text here.
  z.object({ type: z.literal("encrypted_content"), encrypted_content: z.string() }),
);

const content = lenientContent(part);
const call = { call_id: callId, name: z.string(), namespace: z.string().nullish() };

/** Traces of reasoning, of settings, and of tools that a provider ran. They are accepted, and dropped. */
const DROPPED = [
  "reasoning",
  "web_search_call",
  "file_search_call",
  "image_generation_call",
  "code_interpreter_call",
  "mcp_list_tools",
  "mcp_call",
  "configuration_update",
  "reasoning_deadline",
] as const;

export const item = z.preprocess(
  (value) => {
    if (!isJsonObject(value) || value.type) return value;
    return { ...value, type: value.id && !value.role ? "item_reference" : "message" };
  },
  kinds(
    z.object({ type: z.literal("message"), role: z.enum(["user", "assistant", "system", "developer"]), content }),
    z.object({ type: z.literal("agent_message"), author: z.string().nullish(), content }),
    z.object({ type: z.literal("function_call"), ...call, arguments: z.string() }),
    z.object({ type: z.literal("custom_tool_call"), ...call, input: z.string() }),
    z.object({
      type: z.enum(["function_call_output", "custom_tool_call_output"]),
      call_id: z.string().nullish(),
      name: z.string().nullish(),
      output: content,
    }),
    z.object({ type: z.literal("current_time_reminder"), current_time: z.string() }),
    z.object({ type: z.literal("tool_search_call"), call_id: callId, arguments: z.unknown().optional() }),
    z.object({ type: z.literal("tool_search_output"), call_id: callId, tools: toolList(tool) }),
    z.object({ type: z.literal("additional_tools"), tools: toolList(tool) }),
    z.object({ type: z.literal("compaction"), encrypted_content: z.string().nullish() }),
    z.object({ type: z.literal("compaction_trigger") }),
    z.object({ type: z.literal("item_reference"), id: name }),
    z.object({ type: z.enum(DROPPED) }),
  ),
);

const namedTool = z.object({ type: z.string(), name: name.nullish(), namespace: name.nullish() });

const toolChoice = z.union(
  [
    z.enum(["auto", "none", "required"]),
    z.object({ type: z.literal("allowed_tools"), mode: z.enum(["auto", "required"]), tools: toolList(namedTool) }),
    namedTool,
  ],
  "must be auto, none, required or an object that names a tool",
);

const format = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["text", "json_object"]) }),
  z.object({ type: z.literal("json_schema"), schema: jsonObject }),
]);

/** Fields that are not listed are accepted, and dropped. */
export const responsesRequest = z.compile(
  z.object({
    model: name,
    instructions: z.string().nullish(),
    input: z.union([z.string(), lenientList(item)], "must be a string or an array").nullish(),
    previous_response_id: name.nullish(),
    store: z.boolean().nullish(),
    stream: z.boolean().nullish(),
    tools: toolList(tool).nullish(),
    tool_choice: toolChoice.nullish(),
    parallel_tool_calls: z.boolean().nullish(),
    text: z.object({ format: format.nullish() }).nullish(),
    reasoning: z.object({ effort: name.nullish() }).nullish(),
    max_output_tokens: tokenLimit,
    background: z.literal(false, "is not supported").nullish(),
    conversation: z.null("is not supported; use previous_response_id").optional(),
    prompt: z.null("is not supported; send instructions").optional(),
  }),
);

export type ResponsesRequest = z.infer<typeof responsesRequest>;
export type Item = z.infer<typeof item> | Unread;
export type Content = z.infer<typeof content>;
export type DeclaredTool = z.infer<typeof clientTool>;
export type NamedTool = z.infer<typeof namedTool>;
