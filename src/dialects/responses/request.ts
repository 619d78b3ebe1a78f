// Reads a request for a response, whichever way it came, and gives it an encoder.
import type { ApiRequest, Decoded, Reply } from "../../core/dialect.ts";
import { invalidField } from "../../core/error.ts";
import { parseBody } from "../../core/input/parse.ts";
import type { Json, JsonObject } from "../../core/transcript.ts";
import { fieldsSet } from "../common/parse.ts";
import { sse } from "../common/wire.ts";
import { compactedResponse, withSummaries } from "./compaction.ts";
import { decodePrompt } from "./decode.ts";
import { type EncoderOptions, ResponsesEncoder } from "./encode.ts";
import { type Item, responsesRequest } from "./schema.ts";
import { settingsOf } from "./settings.ts";
import { earlierItems, ownItems, putResponse, type StoredResponse } from "./stored.ts";
import { Toolbox } from "./toolbox.ts";
import type { ResponseBody } from "./wire.ts";

/** Settings that Cursor has no counterpart for. */
const IGNORED = [
  "temperature",
  "top_p",
  "top_logprobs",
  "max_tool_calls",
  "service_tier",
  "truncation",
  "context_management",
];

/** What differs between HTTP and a WebSocket. */
interface Transport extends Pick<EncoderOptions, "frame" | "isOnSocket"> {
  /** The request only sets the scene for the next one, so it may be empty, and no model answers it. */
  readonly isWarmUp?: boolean;
  /** Is given each finished response, stored or not. */
  remember?(record: StoredResponse): void;
}

interface DecodedResponse extends Decoded {
  readonly encoder: ResponsesEncoder;
  /** The whole history, which ends with the request's `own` items. */
  readonly items: readonly Item[];
  readonly own: readonly Item[];
}

export async function decodeResponse(
  { body, archive, headers }: ApiRequest,
  { isWarmUp, remember, ...transport }: Transport = { frame: sse, isOnSocket: false },
): Promise<DecodedResponse> {
  const request = parseBody(responsesRequest, body);
  const raw = body as JsonObject;
  const previousId = request.previous_response_id ?? undefined;
  const own = await ownItems(archive, asItems(request.input), asItems(raw.input as string | Json[] | undefined));
  const items = previousId ? [...(await earlierItems(archive, previousId)), ...own.items] : own.items;
  if (items.length === 0 && !request.instructions && !isWarmUp) throw invalidField("input", "must not be empty");

  const toolbox = new Toolbox();
  const summarise = !isWarmUp && items.at(-1)?.type === "compaction_trigger";
  const prompt = { ...decodePrompt(request, withSummaries(items), toolbox), summarise };
  const store = archive.accepts && (request.store ?? true);
  const keep = async (response: ResponseBody): Promise<void> => {
    const record: StoredResponse = { input: own.input, response };
    if (store) await putResponse(archive, previousId, record);
    remember?.(record);
  };
  const isCodex = /^codex/i.test(String(headers["user-agent"]));
  return {
    prompt,
    stream: request.stream ?? false,
    ignored: [...fieldsSet(body, IGNORED), ...toolbox.hosted, ...(toolbox.searchOptions ?? [])],
    encoder: new ResponsesEncoder({
      settings: settingsOf(body, store),
      toolbox,
      isCodex,
      summarise,
      keep,
      ...transport,
    }),
    items,
    own: own.items,
  };
}

/** `POST /v1/responses/compact`, which is never streamed or stored. */
export async function decodeCompaction(request: ApiRequest): Promise<Decoded> {
  const { prompt, ignored, items, encoder } = await decodeResponse(request);
  const whole = (reply: Reply): object => compactedResponse(items, reply);
  return { prompt: { ...prompt, summarise: true }, stream: false, ignored, encoder: Object.assign(encoder, { whole }) };
}

type UserItem = { readonly type: "message"; readonly role: "user"; readonly content: string };

function asItems<T>(input: string | readonly T[] | null | undefined): readonly (T | UserItem)[] {
  return typeof input === "string" ? [{ type: "message", role: "user", content: input }] : (input ?? []);
}
