// The output items of a response, and the events that stream each of them.
import type { ResponseOutputText, ResponseReasoningItem } from "openai/resources/responses/responses";
import type { Delta, Search } from "../../core/backend.ts";
import type { ToolCall } from "../../core/transcript.ts";
import { freeFormInput } from "../common/free-form.ts";
import { citationsIn } from "../common/search.ts";
import type { Origin } from "./toolbox.ts";
import type { OutputItem, StreamEvent } from "./wire.ts";

export type Status = "in_progress" | "completed" | "incomplete";

/** Which item an event is about. */
export interface Address {
  readonly item_id: string;
  readonly output_index: number;
}

/** An item that holds one part of text, and the events between its `added` and its `done`. The text may cite `searches`. */
interface TextKind {
  readonly idPrefix: string;
  item(id: string, status: Status, texts: readonly string[], searches: readonly Search[]): OutputItem;
  start(at: Address): StreamEvent;
  delta(at: Address, text: string): StreamEvent;
  end(at: Address, text: string, searches: readonly Search[]): readonly StreamEvent[];
}

export const TEXT_KINDS: Readonly<Record<Delta["type"], TextKind>> = {
  text: {
    idPrefix: "msg",
    item: (id, status, texts, searches) => ({
      id,
      status,
      type: "message",
      role: "assistant",
      content: texts.map((text) => outputText(text, searches)),
    }),
    start: (at) => ({ type: "response.content_part.added", ...at, content_index: 0, part: outputText("", []) }),
    delta: ({ item_id, output_index }, delta) => ({
      type: "response.output_text.delta",
      item_id,
      output_index,
      content_index: 0,
      delta,
      logprobs: [],
    }),
    end: (at, text, searches) => [
      ...annotationsOf(text, searches).map(
        (annotation, annotation_index): StreamEvent => ({
          type: "response.output_text.annotation.added",
          ...at,
          content_index: 0,
          annotation_index,
          annotation,
        }),
      ),
      { type: "response.output_text.done", ...at, content_index: 0, text, logprobs: [] },
      { type: "response.content_part.done", ...at, content_index: 0, part: outputText(text, searches) },
    ],
  },
  reasoning: {
    idPrefix: "rs",
    item: (id, status, texts) => ({
      id,
      status,
      type: "reasoning",
      summary: texts.map(summaryText),
      // Clients that store nothing drop reasoning that has no encrypted content. Ours holds nothing.
      encrypted_content: "caretgate",
    }),
    start: (at) => ({ type: "response.reasoning_summary_part.added", ...at, summary_index: 0, part: summaryText("") }),
    delta: ({ item_id, output_index }, delta) => ({
      type: "response.reasoning_summary_text.delta",
      item_id,
      output_index,
      summary_index: 0,
      delta,
    }),
    end: (at, text) => [
      { type: "response.reasoning_summary_text.done", ...at, summary_index: 0, text },
      { type: "response.reasoning_summary_part.done", ...at, summary_index: 0, part: summaryText(text) },
    ],
  },
};

function outputText(text: string, searches: readonly Search[]): Required<ResponseOutputText> {
  return { type: "output_text", text, annotations: annotationsOf(text, searches), logprobs: [] };
}

function annotationsOf(text: string, searches: readonly Search[]): ResponseOutputText.URLCitation[] {
  return citationsIn(text, searches).map((citation) => ({ type: "url_citation", ...citation }));
}

function summaryText(text: string): ResponseReasoningItem.Summary {
  return { type: "summary_text", text };
}

/** An item that is known whole before any of it is sent: as it starts, the events that fill it, and as it ends. */
export interface WholeItem {
  readonly added: OutputItem;
  readonly events: readonly StreamEvent[];
  readonly done: OutputItem;
}

export function searchItem({ query, sources, failed }: Search, at: Address): WholeItem {
  const queries = query === undefined ? undefined : [query];
  const action = {
    type: "search" as const,
    query,
    queries,
    sources: sources?.map(({ url }) => ({ type: "url" as const, url })),
  };
  const item = { id: at.item_id, type: "web_search_call", action } as const;
  const stages = ["in_progress", "searching", ...(failed ? [] : ["completed" as const])] as const;
  return {
    added: { ...item, status: "in_progress" },
    events: stages.map((stage) => ({ type: `response.web_search_call.${stage}`, ...at })),
    done: { ...item, status: failed ? "failed" : "completed" },
  };
}

export function callItem(
  { id: call_id, input }: ToolCall,
  { type, name, namespace }: Origin,
  addressOf: (idPrefix: string) => Address,
): WholeItem {
  if (type === "tool_search") {
    const { item_id: id } = addressOf("ts");
    const item = { id, type: "tool_search_call", call_id, execution: "client", arguments: input } as const;
    return { added: { ...item, status: "in_progress" }, events: [], done: { ...item, status: "completed" } };
  }
  const at = addressOf(type === "custom" ? "ctc" : "fc");
  const call = { id: at.item_id, call_id, name, ...(namespace ? { namespace } : {}) };
  if (type === "custom") {
    const text = freeFormInput(input);
    return {
      added: { type: "custom_tool_call", ...call, status: "in_progress", input: "" },
      events: [
        { type: "response.custom_tool_call_input.delta", ...at, delta: text },
        { type: "response.custom_tool_call_input.done", ...at, name, input: text },
      ],
      done: { type: "custom_tool_call", ...call, status: "completed", input: text },
    };
  }
  const text = JSON.stringify(input);
  return {
    added: { type: "function_call", ...call, status: "in_progress", arguments: "" },
    events: [
      { type: "response.function_call_arguments.delta", ...at, delta: text },
      { type: "response.function_call_arguments.done", ...at, name, arguments: text },
    ],
    done: { type: "function_call", ...call, status: "completed", arguments: text },
  };
}
