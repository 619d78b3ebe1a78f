import type { ApiRequest, Decoded, Dialect } from "../../core/dialect.ts";
import { CaretgateError, invalidField } from "../../core/error.ts";
import { parseBody } from "../../core/input/parse.ts";
import type { Json, JsonObject } from "../../core/transcript.ts";
import { openAiError } from "../common/openai-error.ts";
import { fieldsSet } from "../common/parse.ts";
import { decodePrompt } from "./decode.ts";
import { ResponsesEncoder } from "./encode.ts";
import { responsesRequest } from "./schema.ts";
import { earlierItems, notStored, ownItems, type StoredResponse } from "./stored.ts";
import { Toolbox } from "./toolbox.ts";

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

/** The settings that a response repeats, and what it says for one that the request left out. */
const ECHOED: JsonObject = {
  model: null,
  instructions: null,
  previous_response_id: null,
  max_output_tokens: null,
  parallel_tool_calls: true,
  tool_choice: "auto",
  tools: [],
  text: { format: { type: "text" } },
  reasoning: null,
  temperature: null,
  top_p: null,
  metadata: {},
};

/** OpenAI Responses. */
export const responses: Dialect = {
  routes: [
    { method: "POST", path: "/v1/responses", decode },
    { method: "GET", path: "/v1/responses/:id", answer: getResponse },
    { method: "DELETE", path: "/v1/responses/:id", answer: deleteResponse },
    // Codex tries a WebSocket first. It falls back at once on this status, and only after seven tries on any other.
    { method: "GET", path: "/v1/responses", status: 426, answer: refuseWebSocket },
  ],
  basePath: "/v1/responses",
  error: openAiError,
};

async function decode({ body, archive }: ApiRequest): Promise<Decoded> {
  const request = parseBody(responsesRequest, body);
  const raw = body as JsonObject;
  const previousId = request.previous_response_id ?? undefined;
  const own = await ownItems(archive, asItems(request.input), asItems(raw.input as string | Json[] | undefined));
  const items = previousId ? [...(await earlierItems(archive, previousId)), ...own.items] : own.items;
  if (items.length === 0 && !request.instructions) throw invalidField("input", "must not be empty");

  const toolbox = new Toolbox();
  const prompt = decodePrompt(request, items, toolbox);
  const store = archive.accepts && (request.store ?? true);
  const echo = Object.fromEntries(Object.entries(ECHOED).map(([field, initial]) => [field, raw[field] ?? initial]));
  const keep = async (id: string, response: StoredResponse["response"]): Promise<void> => {
    if (store) await archive.put(id, previousId, { input: own.input, response } satisfies StoredResponse);
  };
  return {
    prompt,
    stream: request.stream ?? false,
    ignored: [...fieldsSet(body, IGNORED), ...toolbox.hosted],
    encoder: new ResponsesEncoder({ echo: { ...echo, store }, toolbox, keep }),
  };
}

function refuseWebSocket(): object {
  const message = "WebSockets are not supported. POST to this route instead.";
  return openAiError(new CaretgateError("invalid_request", message)).body;
}

async function getResponse({ archive, params: { id = "" } }: ApiRequest): Promise<JsonObject> {
  const stored = (await archive.get(id)) as StoredResponse | undefined;
  if (!stored) throw notStored(id);
  return stored.response;
}

async function deleteResponse({ archive, params: { id = "" } }: ApiRequest): Promise<JsonObject> {
  if (!(await archive.delete(id))) throw notStored(id);
  return { id, object: "response", deleted: true };
}

type UserItem = { readonly type: "message"; readonly role: "user"; readonly content: string };

function asItems<T>(input: string | readonly T[] | null | undefined): readonly (T | UserItem)[] {
  return typeof input === "string" ? [{ type: "message", role: "user", content: input }] : (input ?? []);
}
