import type {
  ContentBlock,
  Message,
  Usage as MessageUsage,
  RawContentBlockDelta,
  RawMessageDeltaEvent,
  RawMessageStreamEvent,
  ServerToolUseBlock,
  StopReason,
  TextBlock,
  ThinkingBlock,
  ToolUseBlock,
  WebSearchToolResultBlock,
} from "@anthropic-ai/sdk/resources/messages";
import type { Delta, Search } from "../../core/backend.ts";
import type { Encoder, Finish, Output, Reply } from "../../core/dialect.ts";
import type { CaretgateError } from "../../core/error.ts";
import { newId } from "../../core/ids.ts";
import { outputsOf } from "../../core/outputs.ts";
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
    return event({ type: "message_start", message: this.#message([], undefined, encodeUsage(NO_USAGE, [])) });
  }

  delta(output: Output): string {
    if (output.type === "search") {
      const [use, result] = searchBlocks(output);
      return this.#closeText() + this.#call(use) + this.#start(result) + this.#stop();
    }
    const { type, text } = output;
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

  finish({ searches, calls, finish, usage }: Reply): string {
    return [
      this.#closeText(),
      ...calls.map((call) => this.#call(toolUseBlock(call))),
      event({ type: "message_delta", delta: encodeFinish(finish), usage: encodeUsage(usage, searches) }),
      event({ type: "message_stop" }),
    ].join("");
  }

  fail(error: CaretgateError): string {
    return sse(anthropicError(error, this.#requestId).body, "error");
  }

  whole(reply: Reply): Message {
    const { searches, calls, finish, usage } = reply;
    const content = outputsOf(reply).flatMap((output): ContentBlock[] => {
      if (output.type === "search") return searchBlocks(output);
      if (output.type === "text") return [textBlock(output.text)];
      return this.#showsThinking ? [thinkingBlock(output.text, SIGNATURE)] : [];
    });
    return this.#message([...content, ...calls.map(toolUseBlock)], finish, encodeUsage(usage, searches));
  }

  #message(content: ContentBlock[], finish: Finish | undefined, usage: MessageUsage): Message {
    return {
      id: this.#id,
      type: "message",
      role: "assistant",
      model: this.#model,
      content,
      ...encodeFinish(finish),
      diagnostics: null,
      usage,
    };
  }

  #call(call: ToolUseBlock | ServerToolUseBlock): string {
    return (
      this.#start({ ...call, input: {} }) +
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

  #start(block: ContentBlock): string {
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

/** The query and the results are empty where the route does not show them. */
function searchBlocks({ query = "", sources = [], failed }: Search): [ServerToolUseBlock, WebSearchToolResultBlock] {
  const id = newId("srvtoolu_");
  const caller = { type: "direct" } as const;
  const content: WebSearchToolResultBlock["content"] = failed
    ? { type: "web_search_tool_result_error", error_code: "unavailable" }
    : sources.map(({ title, url }) => ({
        type: "web_search_result",
        title,
        url,
        page_age: null,
        encrypted_content: "",
      }));
  return [
    { type: "server_tool_use", id, name: "web_search", input: { query }, caller },
    { type: "web_search_tool_result", tool_use_id: id, content, caller },
  ];
}

function encodeFinish(finish: Finish | undefined): RawMessageDeltaEvent.Delta {
  return {
    stop_reason: finish ? STOP_REASONS[finish.reason] : null,
    stop_sequence: finish?.reason === "stop" ? finish.sequence : null,
    stop_details: null,
    container: null,
  };
}

function encodeUsage(
  { input, output, cacheRead, cacheWrite, reasoning }: Usage,
  searches: readonly Search[],
): MessageUsage {
  const web_search_requests = searches.filter(({ failed }) => !failed).length;
  return {
    input_tokens: input - cacheRead - cacheWrite,
    cache_read_input_tokens: cacheRead,
    cache_creation_input_tokens: cacheWrite,
    output_tokens: output,
    output_tokens_details: { thinking_tokens: reasoning },
    cache_creation: null,
    inference_geo: null,
    server_tool_use: searches.length > 0 ? { web_search_requests, web_fetch_requests: 0 } : null,
    service_tier: null,
    speed: null,
  };
}
