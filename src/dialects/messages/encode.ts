import type { Delta } from "../../core/backend.ts";
import type { Encoder, Finish, Reply } from "../../core/dialect.ts";
import type { CaretgateError } from "../../core/error.ts";
import { newId } from "../../core/ids.ts";
import type { ToolCall } from "../../core/transcript.ts";
import { NO_USAGE, type Usage } from "../../core/usage.ts";
import { sse } from "../common/wire.ts";
import { anthropicError } from "./error.ts";
import type { MessagesRequest } from "./schema.ts";

const STOP_REASONS: Readonly<Record<Finish["reason"], string>> = {
  done: "end_turn",
  calls: "tool_use",
  length: "max_tokens",
  stop: "stop_sequence",
};

/** A dummy signature for thinking blocks. Without one, clients send thinking back as visible text, or drop it. */
const SIGNATURE = btoa("caretgate");

export class MessagesEncoder implements Encoder {
  readonly #id = newId("msg_");
  readonly #model: string;
  readonly #showsThinking: boolean;
  /** The kind of the block at `#index`, while it is open. */
  #open: Delta["type"] | undefined;
  #index = -1;

  constructor(request: MessagesRequest) {
    this.#model = request.model;
    this.#showsThinking = request.thinking?.type !== "disabled";
  }

  open(): string {
    const unfinished = { stop_reason: null, stop_sequence: null };
    return event("message_start", { message: this.#message([], unfinished, NO_USAGE) });
  }

  delta({ type, text }: Delta): string {
    if (type === "reasoning" && !this.#showsThinking) return "";
    let before = "";
    if (this.#open !== type) {
      before = this.#closeText();
      before += this.#start(type === "text" ? { type, text: "" } : { type: "thinking", thinking: "", signature: "" });
      this.#open = type;
    }
    return (
      before + this.#delta(type === "text" ? { type: "text_delta", text } : { type: "thinking_delta", thinking: text })
    );
  }

  /** A ping and an empty delta. On pings alone, Claude Code gives up after ten minutes. */
  keepAlive(): string {
    return event("ping", {}) + this.delta({ type: this.#open ?? "reasoning", text: "" });
  }

  finish({ calls, finish, usage }: Reply): string {
    return [
      this.#closeText(),
      ...calls.map((call) => this.#call(call)),
      event("message_delta", { delta: encodeFinish(finish), usage: encodeUsage(usage) }),
      event("message_stop", {}),
    ].join("");
  }

  fail(error: CaretgateError): string {
    return sse(anthropicError(error).body, "error");
  }

  whole({ reasoning, text, calls, finish, usage }: Reply): object {
    const content = [
      ...(reasoning && this.#showsThinking ? [{ type: "thinking", thinking: reasoning, signature: SIGNATURE }] : []),
      ...(text ? [{ type: "text", text }] : []),
      ...calls.map((call) => ({ type: "tool_use", ...call })),
    ];
    return this.#message(content, encodeFinish(finish), usage);
  }

  #message(content: readonly object[], finish: object, usage: Usage): object {
    return {
      id: this.#id,
      type: "message",
      role: "assistant",
      model: this.#model,
      content,
      ...finish,
      usage: encodeUsage(usage),
    };
  }

  #call(call: ToolCall): string {
    return (
      this.#start({ type: "tool_use", ...call, input: {} }) +
      this.#delta({ type: "input_json_delta", partial_json: JSON.stringify(call.input) }) +
      this.#stop()
    );
  }

  #closeText(): string {
    const open = this.#open;
    this.#open = undefined;
    if (!open) return "";
    return (open === "reasoning" ? this.#delta({ type: "signature_delta", signature: SIGNATURE }) : "") + this.#stop();
  }

  #start(block: object): string {
    return event("content_block_start", { index: ++this.#index, content_block: block });
  }

  #delta(delta: object): string {
    return event("content_block_delta", { index: this.#index, delta });
  }

  #stop(): string {
    return event("content_block_stop", { index: this.#index });
  }
}

function event(type: string, fields: object): string {
  return sse({ type, ...fields }, type);
}

function encodeFinish(finish: Finish): object {
  return { stop_reason: STOP_REASONS[finish.reason], stop_sequence: finish.reason === "stop" ? finish.sequence : null };
}

function encodeUsage({ input, output, cacheRead, cacheWrite }: Usage): object {
  return {
    input_tokens: input - cacheRead - cacheWrite,
    cache_read_input_tokens: cacheRead,
    cache_creation_input_tokens: cacheWrite,
    output_tokens: output,
  };
}
