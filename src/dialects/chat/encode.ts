import type {
  ChatCompletion,
  ChatCompletionChunk,
  ChatCompletionMessage,
  ChatCompletionMessageToolCall,
} from "openai/resources/chat/completions";
import type { CompletionUsage } from "openai/resources/completions";
import type { Encoder, Finish, Output, Reply } from "../../core/dialect.ts";
import type { CaretgateError } from "../../core/error.ts";
import { newId } from "../../core/ids.ts";
import type { ToolCall } from "../../core/transcript.ts";
import type { Usage } from "../../core/usage.ts";
import { freeFormInput } from "../common/free-form.ts";
import { openAiError } from "../common/openai-error.ts";
import { citationsIn } from "../common/search.ts";
import { sse, unixTime } from "../common/wire.ts";
import type { ChatRequest } from "./schema.ts";

/** The field in which compatible servers send reasoning. OpenAI has none. */
interface Reasoned {
  readonly reasoning_content?: string | undefined;
}

/** OpenAI's type for a chunk has no place for annotations or a call to a custom tool, so they go as they do in a whole message. */
interface ChunkDelta
  extends Omit<ChatCompletionChunk.Choice.Delta, "tool_calls">,
    Pick<ChatCompletionMessage, "annotations">,
    Reasoned {
  readonly tool_calls?: readonly (ChatCompletionMessageToolCall & { readonly index: number })[];
}

type ChunkChoice = Omit<ChatCompletionChunk.Choice, "delta"> & { readonly delta: ChunkDelta };
type Chunk = Omit<ChatCompletionChunk, "choices"> & { readonly choices: readonly ChunkChoice[] };

const FINISH_REASONS: Readonly<Record<Finish["reason"], ChatCompletion.Choice["finish_reason"]>> = {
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

  /** This API shows a search only by its citations. */
  delta(output: Output): string {
    if (output.type === "search") return this.keepAlive();
    return this.#chunk(output.type === "text" ? { content: output.text } : { reasoning_content: output.text });
  }

  /** An empty delta, since some clients time out on a stream that has only comments. */
  keepAlive(): string {
    return this.#chunk({});
  }

  finish({ text, searches, calls, finish, usage }: Reply): string {
    const annotations = annotationsOf(text, searches);
    const last = [{ index: 0, delta: {}, logprobs: null, finish_reason: FINISH_REASONS[finish.reason] }];
    // A chunk without choices breaks clients that did not ask for one, so they get the usage with the last choice.
    const ending = this.#usageApart ? [this.#event(last), this.#event([], usage)] : [this.#event(last, usage)];
    const callChunks = calls.map((call, index) => this.#chunk({ tool_calls: [{ index, ...this.#call(call) }] }));
    return [annotations ? this.#chunk({ annotations }) : "", ...callChunks, ...ending, "data: [DONE]\n\n"].join("");
  }

  fail(error: CaretgateError): string {
    return sse(openAiError(error).body);
  }

  whole({ text, reasoning, searches, calls, finish, usage }: Reply): ChatCompletion {
    const message: ChatCompletionMessage & Reasoned = {
      role: "assistant",
      content: text === "" && calls.length > 0 ? null : text,
      refusal: null,
      annotations: annotationsOf(text, searches),
      reasoning_content: reasoning || undefined,
      tool_calls: calls.length > 0 ? calls.map((call) => this.#call(call)) : undefined,
    };
    const choice = { index: 0, message, logprobs: null, finish_reason: FINISH_REASONS[finish.reason] };
    return {
      id: this.#id,
      object: "chat.completion",
      created: this.#created,
      model: this.#model,
      choices: [choice],
      usage: encodeUsage(usage),
    };
  }

  #call({ id, name, input }: ToolCall): ChatCompletionMessageToolCall {
    return this.#freeForm.has(name)
      ? { id, type: "custom", custom: { name, input: freeFormInput(input) } }
      : { id, type: "function", function: { name, arguments: JSON.stringify(input) } };
  }

  #chunk(delta: ChunkDelta): string {
    return this.#event([{ index: 0, delta, logprobs: null, finish_reason: null }]);
  }

  #event(choices: readonly ChunkChoice[], usage?: Usage): string {
    return sse({
      id: this.#id,
      object: "chat.completion.chunk",
      created: this.#created,
      model: this.#model,
      choices,
      usage: usage && encodeUsage(usage),
    } satisfies Chunk);
  }
}

function annotationsOf(text: string, searches: Reply["searches"]): ChatCompletionMessage["annotations"] {
  const citations = citationsIn(text, searches);
  return citations.length > 0 ? citations.map((url_citation) => ({ type: "url_citation", url_citation })) : undefined;
}

function encodeUsage({ input, output, cacheRead, reasoning }: Usage): CompletionUsage {
  return {
    prompt_tokens: input,
    completion_tokens: output,
    total_tokens: input + output,
    prompt_tokens_details: { cached_tokens: cacheRead },
    completion_tokens_details: { reasoning_tokens: reasoning },
  };
}
