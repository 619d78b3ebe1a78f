import type {
  ContentBlock,
  Message,
  Usage as MessageUsage,
  RawContentBlockDelta,
  RawMessageDeltaEvent,
  RawMessageStreamEvent,
  StopReason,
  TextBlock,
  ThinkingBlock,
  ToolUseBlock,
} from "@anthropic-ai/sdk/resources/messages";
import type { Delta } from "../../core/backend.ts";
import type { Encoder, Finish, Reply } from "../../core/dialect.ts";
import type { CaretgateError } from "../../core/error.ts";
import { newId } from "../../core/ids.ts";
import type { ToolCall } from "../../core/transcript.ts";
import { NO_USAGE, type Usage } from "../../core/usage.ts";
import { sse } from "../common/wire.ts";
import { anthropicError } from "./error.ts";
import type { MessagesRequest } from "./schema.ts";

const STOP_REASONS: Readonly<Record<Finish["reason"], StopReason>> = {
  done: "end_turn",
  calls: "tool_use",
  length: "max_tokens",
  stop: "stop_sequence",
};

/** A dummy signature for thinking blocks. Without one, clients send thinking back as visible text, or drop it. */
const SIGNATURE = btoa("caretgate");

export class MessagesEncoder implements Encoder {
  readonly #id = newId("msg_");
  readonly #requestId: string;
  readonly #model: string;
  readonly #showsThinking: boolean;
  /** The kind of the block at `#index`, while it is open. */
  #open: Delta["type"] | undefined;
  #index = -1;

  constructor(request: MessagesRequest, requestId: string) {
    this.#requestId = requestId;
    this.#model = request.model;
    this.#showsThinking = request.thinking?.type !== "disabled";
  }

  open(): string {
    return event({ type: "message_start", message: this.#message([], undefined, NO_USAGE) });
  }

  delta({ type, text }: Delta): string {
    if (type === "reasoning" && !this.#showsThinking) return "";
    let before = "";
    if (this.#open !== type) {
      before = this.#closeText();
      before += this.#start(type === "text" ? textBlock("") : thinkingBlock("", ""));
      this.#open = type;
    }
    return (
      before + this.#delta(type === "text" ? { type: "text_delta", text } : { type: "thinking_delta", thinking: text })
    );
  }

  /** A ping and an empty delta. On pings alone, Claude Code gives up after ten minutes. */
  keepAlive(): string {
    return event({ type: "ping" }) + this.delta({ type: this.#open ?? "reasoning", text: "" });
  }

  finish({ calls, finish, usage }: Reply): string {
    return [
      this.#closeText(),
      ...calls.map((call) => this.#call(call)),
      event({ type: "message_delta", delta: encodeFinish(finish), usage: encodeUsage(usage) }),
      event({ type: "message_stop" }),
    ].join("");
  }

  fail(error: CaretgateError): string {
    return sse(anthropicError(error, this.#requestId).body, "error");
  }

  whole({ reasoning, text, calls, finish, usage }: Reply): Message {
    const content = [
      ...(reasoning && this.#showsThinking ? [thinkingBlock(reasoning, SIGNATURE)] : []),
      ...(text ? [textBlock(text)] : []),
      ...calls.map(toolUseBlock),
    ];
    return this.#message(content, finish, usage);
  }

  #message(content: ContentBlock[], finish: Finish | undefined, usage: Usage): Message {
    return {
      id: this.#id,
      type: "message",
      role: "assistant",
      model: this.#model,
      content,
      ...encodeFinish(finish),
      diagnostics: null,
      usage: encodeUsage(usage),
    };
  }

  #call(call: ToolCall): string {
    return (
      this.#start(toolUseBlock({ ...call, input: {} })) +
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

  #start(block: TextBlock | ThinkingBlock | ToolUseBlock): string {
    return event({ type: "content_block_start", index: ++this.#index, content_block: block });
  }

  #delta(delta: RawContentBlockDelta): string {
    return event({ type: "content_block_delta", index: this.#index, delta });
  }

  #stop(): string {
    return event({ type: "content_block_stop", index: this.#index });
  }
}

function event(data: RawMessageStreamEvent | { readonly type: "ping" }): string {
  return sse(data, data.type);
}

function textBlock(text: string): TextBlock {
  return { type: "text", text, citations: null };
}

function thinkingBlock(thinking: string, signature: string): ThinkingBlock {
  return { type: "thinking", thinking, signature };
}

function toolUseBlock({ id, name, input }: ToolCall): ToolUseBlock {
  return { type: "tool_use", id, name, input, caller: { type: "direct" } };
}

function encodeFinish(finish: Finish | undefined): RawMessageDeltaEvent.Delta {
  return {
    stop_reason: finish ? STOP_REASONS[finish.reason] : null,
    stop_sequence: finish?.reason === "stop" ? finish.sequence : null,
    stop_details: null,
    container: null,
  };
}

function encodeUsage({ input, output, cacheRead, cacheWrite, reasoning }: Usage): MessageUsage {
  return {
    input_tokens: input - cacheRead - cacheWrite,
    cache_read_input_tokens: cacheRead,
    cache_creation_input_tokens: cacheWrite,
    output_tokens: output,
    output_tokens_details: { thinking_tokens: reasoning },
    cache_creation: null,
    inference_geo: null,
    server_tool_use: null,
    service_tier: null,
    speed: null,
  };
}
