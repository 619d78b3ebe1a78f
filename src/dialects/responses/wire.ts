// What we send: OpenAI's types, with the further fields that Open Responses requires.
import type {
  Response,
  ResponseError,
  ResponseErrorEvent,
  ResponseFunctionCallArgumentsDoneEvent,
  ResponseOutputItem,
  ResponseStatus,
  ResponseStreamEvent,
  ResponseUsage,
} from "openai/resources/responses/responses";
import type { ErrorObject } from "openai/resources/shared";
import type { Usage } from "../../core/usage.ts";
import type { Settings } from "./settings.ts";

/** Codex acts on these two codes in `response.failed`. OpenAI's list leaves them out, so nobody else is sent them. */
export interface CodexError {
  readonly code: "context_length_exceeded" | "insufficient_quota";
  readonly message: string;
}

/** A response, less its settings. `output_text` is not sent: OpenAI's libraries work it out. */
export interface Outcome extends Omit<Response, keyof Settings | "output_text" | "error" | "usage"> {
  readonly status: ResponseStatus;
  readonly completed_at: number | null;
  readonly error: ResponseError | CodexError | null;
  readonly usage: ResponseUsage | null;
}

export type ResponseBody = Outcome & Settings;

/** Items of every kind have an id, and those that take time have a status. */
export type OutputItem = ResponseOutputItem & { readonly id: string; readonly status?: string };

type Unnumbered<Event> = Event extends { response: Response }
  ? Omit<Event, "sequence_number" | "response"> & { response: ResponseBody }
  : Event extends ResponseErrorEvent
    ? Omit<Event, "sequence_number"> & { error: ErrorObject }
    : Event extends ResponseFunctionCallArgumentsDoneEvent | { type: "response.custom_tool_call_input.done" }
      ? Omit<Event, "sequence_number"> & { name: string }
      : Omit<Event, "sequence_number">;

/** An event, before it is given its `sequence_number`. */
export type StreamEvent = Unnumbered<ResponseStreamEvent>;

export function encodeUsage({ input, output, cacheRead, cacheWrite, reasoning }: Usage): ResponseUsage {
  return {
    input_tokens: input,
    input_tokens_details: { cached_tokens: cacheRead, cache_write_tokens: cacheWrite },
    output_tokens: output,
    output_tokens_details: { reasoning_tokens: reasoning },
    total_tokens: input + output,
  };
}
