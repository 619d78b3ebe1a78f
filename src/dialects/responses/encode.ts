import type { Delta, Search } from "../../core/backend.ts";
import type { Encoder, Output, Reply } from "../../core/dialect.ts";
import type { CaretgateError } from "../../core/error.ts";
import { newId } from "../../core/ids.ts";
import { outputsOf } from "../../core/outputs.ts";
import { openAiError } from "../common/openai-error.ts";
import { unixTime } from "../common/wire.ts";
import { compactionItem } from "./compaction.ts";
import { type Address, callItem, type Status, searchItem, TEXT_KINDS, type WholeItem } from "./items.ts";
import type { Settings } from "./settings.ts";
import { itemId } from "./stored.ts";
import type { Toolbox } from "./toolbox.ts";
import { encodeUsage, type Outcome, type OutputItem, type ResponseBody, type StreamEvent } from "./wire.ts";

export interface EncoderOptions {
  readonly settings: Settings;
  readonly toolbox: Toolbox;
  readonly isCodex: boolean;
  readonly isOnSocket: boolean;
  /** The reply is a summary, and goes out as one `compaction` item. */
  readonly summarise: boolean;
  /** Writes one event as its transport carries it. */
  frame(event: object, name: string): string;
  /** Is given the finished response, before the client is. */
  keep(response: ResponseBody): Promise<void>;
}

interface OpenText {
  readonly type: Delta["type"];
  readonly address: Address;
  text: string;
}

export class ResponsesEncoder implements Encoder {
  readonly #id = newId("resp_");
  readonly #createdAt = unixTime();
  readonly #options: EncoderOptions;
  /** The items that are done. The one being written, if any, comes after them. */
  readonly #output: OutputItem[] = [];
  readonly #searches: Search[] = [];
  #open: OpenText | undefined;
  #sequence = 0;

  constructor(options: EncoderOptions) {
    this.#options = options;
  }

  open(): string {
    return this.#event({ type: "response.created", response: this.#response("in_progress") }) + this.keepAlive();
  }

  delta(output: Output): string {
    if (output.type === "search") {
      const events = this.#closeText("completed") + this.#wholeItem(searchItem(output, this.#nextAddress("ws")));
      this.#searches.push(output);
      return events;
    }
    const { type, text } = output;
    const kind = TEXT_KINDS[type];
    let before = "";
    if (this.#open?.type !== type) {
      before = this.#closeText("completed");
      const address = this.#nextAddress(kind.idPrefix);
      this.#open = { type, address, text: "" };
      before += this.#added(kind.item(address.item_id, "in_progress", [], [])) + this.#event(kind.start(address));
    }
    this.#open.text += text;
    return before + this.#event(kind.delta(this.#open.address, text));
  }

  /** Repeats `response.in_progress`. Codex times out on SSE comments, and other clients reject unknown events. */
  keepAlive(): string {
    return this.#event({ type: "response.in_progress", response: this.#response("in_progress") });
  }

  async finish(reply: Reply): Promise<string> {
    const firstSequence = this.#sequence;
    const { events, response } = this.#complete(reply);
    await this.#options.keep(response).catch((caught: unknown) => {
      this.#sequence = firstSequence;
      throw caught;
    });
    const type = response.status === "completed" ? "response.completed" : "response.incomplete";
    return events + this.#event({ type, response });
  }

  /**
   * Sends both failure events: OpenAI's libraries throw only on `error`, and Codex reads only `response.failed`. On a
   * socket either one ends a response, and a client would take the second for the end of its next.
   */
  fail(failure: CaretgateError): string {
    const { error } = openAiError(failure).body;
    const { message, param } = error;
    const isNamed = failure.retryable || failure.code === "overflow" || failure.code === "quota";
    const code = isNamed ? error.code : "invalid_prompt";
    const response = this.#response("failed", { error: { code: failedCode(failure, this.#options.isCodex), message } });
    const failed = (): string => this.#event({ type: "response.failed", response });
    if (this.#options.isOnSocket) return failed();
    return this.#event({ type: "error", code, message, param, error: { ...error, code } }) + failed();
  }

  async whole(reply: Reply): Promise<ResponseBody> {
    if (!this.#options.summarise) for (const output of outputsOf(reply)) this.delta(output);
    const { response } = this.#complete(reply);
    await this.#options.keep(response);
    return response;
  }

  #complete({ text, calls, finish, usage }: Reply): { events: string; response: ResponseBody } {
    const isCut = finish.reason === "length";
    const status = isCut ? "incomplete" : "completed";
    let events = this.#closeText(status);
    if (this.#options.summarise) {
      const item = compactionItem(this.#nextAddress("cmp").item_id, text);
      events += this.#wholeItem({ added: item, events: [], done: item });
    }
    for (const call of calls) {
      events += this.#wholeItem(callItem(call, this.#options.toolbox.originOf(call.name), this.#nextAddress));
    }
    const response = this.#response(status, {
      completed_at: isCut ? null : unixTime(),
      incomplete_details: isCut ? { reason: "max_output_tokens" } : null,
      usage: encodeUsage(usage),
    });
    return { events, response };
  }

  readonly #nextAddress = (idPrefix: string): Address => {
    const output_index = this.#output.length;
    return { item_id: itemId(idPrefix, this.#id, output_index), output_index };
  };

  #closeText(status: Status): string {
    const open = this.#open;
    if (!open) return "";
    this.#open = undefined;
    return (
      this.#events(TEXT_KINDS[open.type].end(open.address, open.text, this.#searches)) +
      this.#done(textItem(open, status, this.#searches))
    );
  }

  #wholeItem({ added, events, done }: WholeItem): string {
    return this.#added(added) + this.#events(events) + this.#done(done);
  }

  #added(item: OutputItem): string {
    return this.#event({ type: "response.output_item.added", output_index: this.#output.length, item });
  }

  #done(item: OutputItem): string {
    return this.#event({ type: "response.output_item.done", output_index: this.#output.push(item) - 1, item });
  }

  #response(status: Outcome["status"], outcome: Partial<Outcome> = {}): ResponseBody {
    return {
      id: this.#id,
      object: "response",
      created_at: this.#createdAt,
      completed_at: null,
      status,
      error: null,
      incomplete_details: null,
      usage: null,
      access_programs: null,
      ...outcome,
      output: this.#open ? [...this.#output, textItem(this.#open, "in_progress")] : this.#output,
      ...this.#options.settings,
    };
  }

  #events(events: readonly StreamEvent[]): string {
    return events.map((event) => this.#event(event)).join("");
  }

  #event(event: StreamEvent & { sequence_number?: number }): string {
    event.sequence_number = this.#sequence++;
    return this.#options.frame(event, event.type);
  }
}

function textItem({ type, address, text }: OpenText, status: Status, searches: readonly Search[] = []): OutputItem {
  return TEXT_KINDS[type].item(address.item_id, status, [text], searches);
}

/** Of the codes in OpenAI's list, `invalid_prompt` is the one that Codex does not retry. */
function failedCode({ code, retryable }: CaretgateError, isCodex: boolean): NonNullable<Outcome["error"]>["code"] {
  if (isCodex && code === "overflow") return "context_length_exceeded";
  if (isCodex && code === "quota") return "insufficient_quota";
  if (!retryable) return "invalid_prompt";
  return code === "rate_limited" || code === "exhausted" ? "rate_limit_exceeded" : "server_error";
}
