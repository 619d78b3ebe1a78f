// The WebSocket mode: each `response.create` is a streamed request, and may continue the connection's last response
// without that being stored.
import { getHeapStatistics } from "node:v8";
import { LRUCache } from "lru-cache";
import type { ResponseSteerFailedEvent, ResponsesServerEvent } from "openai/resources/responses/responses";
import { z } from "zod";
import type { ApiRequest, Archive, SocketError, SocketProtocol, SocketRequest } from "../../core/dialect.ts";
import { invalidField } from "../../core/error.ts";
import { parseBody } from "../../core/input/parse.ts";
import { isUnread } from "../common/content.ts";
import { openAiError } from "../common/openai-error.ts";
import { name } from "../common/parse.ts";
import { decodeResponse } from "./request.ts";
import type { Item } from "./schema.ts";
import type { Turn } from "./stored.ts";

/** A response and all that it follows from, oldest first, with their size as JSON. */
interface Chain {
  readonly records: readonly Turn[];
  readonly size: number;
}

const CHAINS_BYTES = Math.floor(getHeapStatistics().heap_size_limit / 8);

/** Each connection's last response. One that is dropped for room is reported as not found, and clients send it all again. */
const chains = new LRUCache<ResponsesSocket, Chain>({
  maxSize: CHAINS_BYTES,
  // As much as one request could hold.
  maxEntrySize: Math.min(64 * 1024 * 1024, CHAINS_BYTES),
  sizeCalculation: ({ size }) => size,
});

const clientEvent = z.discriminatedUnion(
  "type",
  [
    z.object({
      type: z.literal("response.create"),
      previous_response_id: name.nullish(),
      generate: z.boolean().nullish(),
      stream_id: name.nullish(),
    }),
    z.looseObject({
      type: z.literal("response.steer"),
      previous_response_id: name,
      input: z.custom<ResponseSteerFailedEvent["steer"]["input"]>(),
    }),
  ],
  "must be response.create",
);

const STEERING_REFUSALS = {
  invalid_input: "A response.steer takes only previous_response_id and input.",
  response_not_found: "That is not this connection's last response.",
  steering_not_supported: "Steering is not supported. Send the input in a response.create.",
} as const;

export class ResponsesSocket implements SocketProtocol {
  readonly lifetimeMs = 60 * 60_000;
  /** The label that the client put on the request being answered, which its events repeat. */
  #streamId: string | undefined;

  async receive(request: ApiRequest): Promise<SocketRequest | string> {
    this.#streamId = undefined;
    const event = parseBody(clientEvent, request.body);
    if (event.type === "response.steer") {
      const { type: _, previous_response_id, input, ...others } = event;
      return this.#refuseSteering({ previous_response_id, input }, Object.keys(others).length > 0);
    }
    this.#streamId = event.stream_id ?? undefined;

    const previousId = event.previous_response_id;
    const last = chains.get(this);
    let earlier = last?.records.at(-1)?.response.id === previousId ? last : undefined;
    // A continuation that fails must not be continued from again.
    if (earlier) chains.delete(this);
    if (previousId && !earlier) earlier = chainOf((await request.archive.chain(previousId)) as Turn[] | undefined);

    const isWarmUp = event.generate === false;
    const remember = (record: Turn): void => {
      const { records = [], size = 0 } = earlier ?? {};
      // The settings are left out, since they repeat every tool.
      const brief = { input: record.input, response: { id: record.response.id, output: record.response.output } };
      chains.set(this, { records: [...records, brief], size: size + JSON.stringify(brief).length });
    };
    const archive = withChain(request.archive, earlier, last);
    const { prompt, encoder, items, own } = await decodeResponse(
      { ...request, archive },
      { frame: this.#frame, isOnSocket: true, isWarmUp, remember },
    );
    if (previousId) checkOutputs(items, own);
    return { prompt: isWarmUp ? undefined : prompt, encoder };
  }

  error({ error, status, headers }: SocketError): string {
    const body = openAiError(error).body.error;
    if (error.code === "not_found" && error.field === "previous_response_id") {
      return this.#error(400, { ...body, code: "previous_response_not_found" });
    }
    return this.#error(status, { ...body, headers });
  }

  expired(): string {
    const message = "A connection lasts an hour at most. Open a new one.";
    return this.#error(400, {
      type: "invalid_request_error",
      code: "websocket_connection_limit_reached",
      message,
      param: null,
    });
  }

  close(): void {
    chains.delete(this);
  }

  /** Cursor's turn takes no new message until it has made a call or ended. */
  #refuseSteering(steer: ResponseSteerFailedEvent["steer"], hasOtherFields: boolean): string {
    const isKnown = chains.get(this)?.records.at(-1)?.response.id === steer.previous_response_id;
    const code = hasOtherFields ? "invalid_input" : isKnown ? "steering_not_supported" : "response_not_found";
    return this.#frame({
      type: "response.steer.failed",
      sequence_number: 0,
      steer,
      error: { type: "invalid_request_error", code, message: STEERING_REFUSALS[code] },
    } satisfies ResponseSteerFailedEvent);
  }

  /** Codex reads the headers beside the error, and OpenAI's libraries inside it. */
  #error(status: number, error: ResponsesServerEvent.ResponseWsError["error"]): string {
    const event: ResponsesServerEvent.ResponseWsError = { type: "error", status, error };
    return this.#frame({ ...event, headers: error.headers });
  }

  readonly #frame = (event: object): string =>
    `${JSON.stringify(this.#streamId ? { ...event, stream_id: this.#streamId } : event)}\n`;
}

function chainOf(records: readonly Turn[] | undefined): Chain | undefined {
  return records && { records, size: JSON.stringify(records).length };
}

/** The archive as one request sees it: `earlier` is what it continues, and it may also quote items of `last`. */
function withChain(archive: Archive, earlier: Chain | undefined, last: Chain | undefined): Archive {
  return {
    accepts: archive.accepts,
    get: async (id) => last?.records.find(({ response }) => response.id === id) ?? archive.get(id),
    chain: async () => earlier?.records,
    put: (...record) => archive.put(...record),
    delete: (id) => archive.delete(id),
  };
}

/** Open Responses has a continuation fail if it answers a call that was never made. */
function checkOutputs(history: readonly Item[], own: readonly Item[]): void {
  // An item that could not be read may be the call.
  if (history.some(isUnread)) return;
  const calls = new Set(
    history.flatMap((item) =>
      item.type === "function_call" || item.type === "custom_tool_call" ? [item.call_id] : [],
    ),
  );
  for (const [index, item] of own.entries()) {
    if (item.type === "function_call_output" && item.call_id && !calls.has(item.call_id)) {
      throw invalidField(`input[${index}].call_id`, "no call with this id was made");
    }
  }
}
