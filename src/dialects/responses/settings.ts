// The request's settings, as every copy of a response repeats them. Open Responses requires a value for each, so one
// that is missing or of the wrong type gets its default.
import type { Response, ResponseTextConfig, Tool } from "openai/resources/responses/responses";
import type { Reasoning } from "openai/resources/shared";
import { z } from "zod";
import { isJsonObject } from "../common/parse.ts";

type Nullable =
  | "instructions"
  | "previous_response_id"
  | "max_output_tokens"
  | "max_tool_calls"
  | "reasoning"
  | "metadata"
  | "safety_identifier"
  | "prompt_cache_key";

type NotNull =
  | "model"
  | "parallel_tool_calls"
  | "tool_choice"
  | "tools"
  | "text"
  | "temperature"
  | "top_p"
  | "top_logprobs"
  | "truncation"
  | "background"
  | "service_tier";

/** OpenAI's fields, none of them optional, and the three that only Open Responses has. */
export type Settings = Required<Pick<Response, Nullable>> & { [Field in NotNull]: NonNullable<Response[Field]> } & {
  presence_penalty: number;
  frequency_penalty: number;
  store: boolean;
};

/** What a client sent, once the request's schema has passed it. It goes back as it came, with any gaps filled. */
interface Sent {
  readonly model: string;
  readonly tools?: readonly Tool[] | null;
  readonly tool_choice?: Response["tool_choice"] | null;
  readonly text?: ResponseTextConfig | null;
  readonly reasoning?: Reasoning | null;
  readonly metadata?: Response["metadata"];
  readonly [field: string]: unknown;
}

const sent = z.custom<Sent>(isJsonObject);

/** `source` is a valid request's body, or a stored response. */
export function settingsOf(source: unknown, store: boolean): Settings {
  const given = sent.parse(source);
  return {
    model: given.model,
    instructions: stringOrNull(given.instructions),
    previous_response_id: stringOrNull(given.previous_response_id),
    max_output_tokens: integerOr(given.max_output_tokens, null),
    max_tool_calls: integerOr(given.max_tool_calls, null),
    parallel_tool_calls: given.parallel_tool_calls !== false,
    tool_choice: given.tool_choice ?? "auto",
    tools: given.tools?.map(wholeTool) ?? [],
    text: wholeText(given.text ?? {}),
    reasoning: given.reasoning ? { effort: null, summary: null, ...given.reasoning } : null,
    temperature: numberOr(given.temperature, 1),
    top_p: numberOr(given.top_p, 1),
    presence_penalty: numberOr(given.presence_penalty, 0),
    frequency_penalty: numberOr(given.frequency_penalty, 0),
    top_logprobs: integerOr(given.top_logprobs, 0),
    truncation: given.truncation === "auto" ? "auto" : "disabled",
    background: false,
    service_tier: "default",
    metadata: isJsonObject(given.metadata) ? given.metadata : {},
    safety_identifier: stringOrNull(given.safety_identifier),
    prompt_cache_key: stringOrNull(given.prompt_cache_key),
    store,
  };
}

function wholeTool(tool: Tool): Tool {
  if (tool.type === "namespace") return { ...tool, description: tool.description ?? "" };
  if (tool.type !== "function") return tool;
  const { description = null, parameters = null, strict = null } = tool;
  return { ...tool, description, parameters, strict };
}

function wholeText(text: ResponseTextConfig): ResponseTextConfig {
  const format = text.format ?? { type: "text" };
  const verbosity = text.verbosity ?? undefined;
  if (format.type !== "json_schema") return { format, verbosity };
  const { name, description, strict } = format;
  return {
    format: { ...format, name: name ?? "response", description: description ?? "", strict: strict ?? false },
    verbosity,
  };
}

function stringOrNull(value: unknown): string | null {
  return typeof value === "string" ? value : null;
}

function numberOr(value: unknown, initial: number): number {
  return typeof value === "number" && Number.isFinite(value) ? value : initial;
}

function integerOr<T>(value: unknown, initial: T): number | T {
  return typeof value === "number" && Number.isInteger(value) ? value : initial;
}
