// The output items of a response, and the events that stream each of them.
import type { Delta } from "../../core/backend.ts";
import type { JsonObject, ToolCall } from "../../core/transcript.ts";
import { freeFormInput } from "../common/free-form.ts";
import type { Origin } from "./toolbox.ts";

export type Status = "in_progress" | "completed" | "incomplete";

/** An item that holds one part of text, and what its events are called. */
interface TextKind {
  readonly idPrefix: string;
  readonly partEvent: string;
  readonly textEvent: string;
  readonly position: JsonObject;
  /** Further fields that the text's events must have. */
  readonly extras: JsonObject;
  part(text: string): JsonObject;
  item(parts: readonly JsonObject[]): JsonObject;
}

export const TEXT_KINDS: Readonly<Record<Delta["type"], TextKind>> = {
  text: {
    idPrefix: "msg",
    partEvent: "response.content_part",
    textEvent: "response.output_text",
    position: { content_index: 0 },
    extras: { logprobs: [] },
    part: (text) => ({ type: "output_text", text, annotations: [], logprobs: [] }),
    item: (content) => ({ type: "message", role: "assistant", content }),
  },
  reasoning: {
    idPrefix: "rs",
    partEvent: "response.reasoning_summary_part",
    textEvent: "response.reasoning_summary_text",
    position: { summary_index: 0 },
    extras: {},
    part: (text) => ({ type: "summary_text", text }),
    // Clients that store nothing drop reasoning that has no encrypted content. Ours holds nothing.
    item: (summary) => ({ type: "reasoning", summary, encrypted_content: "caretgate" }),
  },
};

interface CallItem {
  readonly idPrefix: string;
  readonly item: JsonObject;
  /** The field that is streamed, if the item has one. */
  readonly streamed?: { readonly event: string; readonly field: string; readonly text: string };
}

export function callItem({ id, input }: ToolCall, { type, name, namespace }: Origin): CallItem {
  if (type === "tool_search") {
    return { idPrefix: "ts", item: { type: "tool_search_call", call_id: id, execution: "client", arguments: input } };
  }
  const call = { call_id: id, name, ...(namespace ? { namespace } : {}) };
  if (type === "custom") {
    const text = freeFormInput(input);
    return {
      idPrefix: "ctc",
      item: { type: "custom_tool_call", ...call, input: text },
      streamed: { event: "response.custom_tool_call_input", field: "input", text },
    };
  }
  const text = JSON.stringify(input);
  return {
    idPrefix: "fc",
    item: { type: "function_call", ...call, arguments: text },
    streamed: { event: "response.function_call_arguments", field: "arguments", text },
  };
}
