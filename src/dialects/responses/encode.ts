import type { Delta } from "../../core/backend.ts";
import type { Encoder, Reply } from "../../core/dialect.ts";
import type { CaretgateError } from "../../core/error.ts";
import { newId } from "../../core/ids.ts";
import type { JsonObject, ToolCall } from "../../core/transcript.ts";
import type { Usage } from "../../core/usage.ts";
import { openAiError } from "../common/openai-error.ts";
import { sse, unixTime } from "../common/wire.ts";
import { callItem, type Status, TEXT_KINDS } from "./items.ts";
import { itemId, type StoredResponse } from "./stored.ts";
import type { Toolbox } from "./toolbox.ts";

interface EncoderOptions {
  /** The request's settings, which every copy of the response repeats. */
  readonly echo: JsonObject;
  readonly toolbox: Toolbox;
  /** Is given the finished response, before the client is. */
  keep(id: string, response: StoredResponse["response"]): Promise<void>;
}

interface OpenText {
  readonly type: Delta["type"];
  readonly id: string;
  readonly address: JsonObject;
  text: string;
}

export class ResponsesEncoder implements Encoder {
  readonly #id = newId("resp_");
  readonly #createdAt = unixTime();
  readonly #options: EncoderOptions;
  /** The items that are done. The one being written, if any, comes after them. */
  readonly #output: JsonObject[] = [];
  #open: OpenText | undefined;
  #sequence = 0;

  constructor(options: EncoderOptions) {
    this.#options = options;
  }

  open(): string {
    return this.#event("response.created", { response: this.#response("in_progress") }) + this.keepAlive();
  }

  delta({ type, text }: Delta): string {
    let before = "";
    if (this.#open?.type !== type) before = this.#closeText("completed") + this.#openText(type);
    const open = this.#open as OpenText;
    const { textEvent, extras } = TEXT_KINDS[type];
    open.text += text;
    return before + this.#event(`${textEvent}.delta`, { ...open.address, delta: text, ...extras });
  }

  /** Repeats `response.in_progress`. Codex times out on SSE comments, and other clients reject unknown events. */
  keepAlive(): string {
    return this.#event("response.in_progress", { response: this.#response("in_progress") });
  }

  async finish(reply: Reply): Promise<string> {
    const firstSequence = this.#sequence;
    const { events, response } = this.#complete(reply);
    await this.#options.keep(this.#id, response).catch((caught: unknown) => {
      this.#sequence = firstSequence;
      throw caught;
    });
    return events + this.#event(`response.${response.status}`, { response });
  }

  /** Sends both failure events: OpenAI's libraries throw only on `error`, and Codex reads only `response.failed`. */
  fail(failure: CaretgateError): string {
    const { error } = openAiError(failure).body;
    // Codex retries any code but a few of OpenAI's own.
    const isKnownToBeFinal = failure.code === "overflow" || failure.code === "quota";
    const code = failure.retryable || isKnownToBeFinal ? error.code : "invalid_prompt";
    const response = this.#response("failed", { error: { code, message: error.message } });
    return (
      this.#event("error", { code, message: error.message, param: error.param, error: { ...error, code } }) +
      this.#event("response.failed", { response })
    );
  }

  async whole(reply: Reply): Promise<object> {
    for (const type of ["reasoning", "text"] as const) if (reply[type]) this.delta({ type, text: reply[type] });
    const { response } = this.#complete(reply);
    await this.#options.keep(this.#id, response);
    return response;
  }

  #complete({ calls, finish, usage }: Reply): { events: string; response: StoredResponse["response"] } {
    const isCut = finish.reason === "length";
    const status = isCut ? "incomplete" : "completed";
    const events = this.#closeText(status) + calls.map((call) => this.#call(call)).join("");
    const details = isCut ? { reason: "max_output_tokens" } : null;
    return { events, response: this.#response(status, { incomplete_details: details, usage: encodeUsage(usage) }) };
  }

  #openText(type: Delta["type"]): string {
    const kind = TEXT_KINDS[type];
    const output_index = this.#output.length;
    const id = itemId(kind.idPrefix, this.#id, output_index);
    const address = { item_id: id, output_index, ...kind.position };
    this.#open = { type, id, address, text: "" };
    return (
      this.#added({ id, status: "in_progress", ...kind.item([]) }) +
      this.#event(`${kind.partEvent}.added`, { ...address, part: kind.part("") })
    );
  }

  #closeText(status: Status): string {
    const open = this.#open;
    if (!open) return "";
    const { address, text } = open;
    const kind = TEXT_KINDS[open.type];
    this.#open = undefined;
    return (
      this.#event(`${kind.textEvent}.done`, { ...address, text, ...kind.extras }) +
      this.#event(`${kind.partEvent}.done`, { ...address, part: kind.part(text) }) +
      this.#done(textItem(open, status))
    );
  }

  #call(call: ToolCall): string {
    const { idPrefix, item, streamed } = callItem(call, this.#options.toolbox.originOf(call.name));
    const output_index = this.#output.length;
    const id = itemId(idPrefix, this.#id, output_index);
    let events = this.#added({ id, status: "in_progress", ...item, ...(streamed && { [streamed.field]: "" }) });
    if (streamed) {
      const { event, field, text } = streamed;
      events += this.#event(`${event}.delta`, { item_id: id, output_index, delta: text });
      events += this.#event(`${event}.done`, { item_id: id, output_index, name: item.name, [field]: text });
    }
    return events + this.#done({ id, status: "completed", ...item });
  }

  #added(item: JsonObject): string {
    return this.#event("response.output_item.added", { output_index: this.#output.length, item });
  }

  #done(item: JsonObject): string {
    return this.#event("response.output_item.done", { output_index: this.#output.push(item) - 1, item });
  }

  #response(status: Status | "failed", outcome: JsonObject = {}): StoredResponse["response"] {
    return {
      id: this.#id,
      object: "response",
      created_at: this.#createdAt,
      status,
      error: null,
      incomplete_details: null,
      usage: null,
      ...outcome,
      output: this.#open ? [...this.#output, textItem(this.#open, "in_progress")] : this.#output,
      ...this.#options.echo,
    };
  }

  #event(type: string, fields: object): string {
    return sse({ type, sequence_number: this.#sequence++, ...fields }, type);
  }
}

function textItem({ id, type, text }: OpenText, status: Status): JsonObject {
  const kind = TEXT_KINDS[type];
  return { id, status, ...kind.item([kind.part(text)]) };
}

function encodeUsage({ input, output, cacheRead, reasoning }: Usage): JsonObject {
  return {
    input_tokens: input,
    input_tokens_details: { cached_tokens: cacheRead },
    output_tokens: output,
    output_tokens_details: { reasoning_tokens: reasoning },
    total_tokens: input + output,
  };
}
