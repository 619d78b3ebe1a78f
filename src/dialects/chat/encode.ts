import type { Delta } from "../../core/backend.ts";
import type { Encoder, Finish, Reply } from "../../core/dialect.ts";
import type { CaretgateError } from "../../core/error.ts";
import { newId } from "../../core/ids.ts";
import type { ToolCall } from "../../core/transcript.ts";
import type { Usage } from "../../core/usage.ts";
import { freeFormInput } from "../common/free-form.ts";
import { openAiError } from "../common/openai-error.ts";
import { sse, unixTime } from "../common/wire.ts";
import type { ChatRequest } from "./schema.ts";

const FINISH_REASONS: Readonly<Record<Finish["reason"], string>> = {
  done: "stop",
  stop: "stop",
  calls: "tool_calls",
  length: "length",
};

export class ChatEncoder implements Encoder {
  readonly #id = newId("chatcmpl-");
  readonly #created = unixTime();
  readonly #model: string;
  readonly #usageApart: boolean;
  readonly #freeForm: ReadonlySet<string>;

  constructor(request: ChatRequest) {
    this.#model = request.model;
    this.#usageApart = request.stream_options?.include_usage ?? false;
    this.#freeForm = new Set(request.tools?.flatMap((tool) => (tool.type === "custom" ? [tool.custom.name] : [])));
  }

  open(): string {
    return this.#chunk({ role: "assistant", content: "" });
  }

  delta({ type, text }: Delta): string {
    return this.#chunk(type === "text" ? { content: text } : { reasoning_content: text });
  }

  /** An empty delta, since some clients time out on a stream that has only comments. */
  keepAlive(): string {
    return this.#chunk({});
  }

  finish({ calls, finish, usage }: Reply): string {
    const last = [{ index: 0, delta: {}, logprobs: null, finish_reason: FINISH_REASONS[finish.reason] }];
    // A chunk without choices breaks clients that did not ask for one, so they get the usage with the last choice.
    const ending = this.#usageApart ? [this.#event(last), this.#event([], usage)] : [this.#event(last, usage)];
    const callChunks = calls.map((call, index) => this.#chunk({ tool_calls: [{ index, ...this.#call(call) }] }));
    return [...callChunks, ...ending, "data: [DONE]\n\n"].join("");
  }

  fail(error: CaretgateError): string {
    return sse(openAiError(error).body);
  }

  whole({ text, reasoning, calls, finish, usage }: Reply): object {
    const message = {
      role: "assistant",
      content: text === "" && calls.length > 0 ? null : text,
      refusal: null,
      reasoning_content: reasoning || undefined,
      tool_calls: calls.length > 0 ? calls.map((call) => this.#call(call)) : undefined,
    };
    const choice = { index: 0, message, logprobs: null, finish_reason: FINISH_REASONS[finish.reason] };
    return this.#envelope("chat.completion", [choice], usage);
  }

  #call({ id, name, input }: ToolCall): object {
    return this.#freeForm.has(name)
      ? { id, type: "custom", custom: { name, input: freeFormInput(input) } }
      : { id, type: "function", function: { name, arguments: JSON.stringify(input) } };
  }

  #chunk(delta: object): string {
    return this.#event([{ index: 0, delta, logprobs: null, finish_reason: null }]);
  }

  #event(choices: readonly object[], usage?: Usage): string {
    return sse(this.#envelope("chat.completion.chunk", choices, usage));
  }

  #envelope(object: string, choices: readonly object[], usage: Usage | undefined): object {
    return {
      id: this.#id,
      object,
      created: this.#created,
      model: this.#model,
      choices,
      usage: usage && encodeUsage(usage),
    };
  }
}

function encodeUsage({ input, output, cacheRead, reasoning }: Usage): object {
  return {
    prompt_tokens: input,
    completion_tokens: output,
    total_tokens: input + output,
    prompt_tokens_details: { cached_tokens: cacheRead },
    completion_tokens_details: { reasoning_tokens: reasoning },
  };
}
