import type { ApiRequest, Dialect } from "../../core/dialect.ts";
import type { JsonObject } from "../../core/transcript.ts";
import { openAiError } from "../common/openai-error.ts";
import { decodeCompaction, decodeResponse } from "./request.ts";
import { responsesRequest } from "./schema.ts";
import { ResponsesSocket } from "./socket.ts";
import { notStored, type StoredResponse, wholeResponse } from "./stored.ts";
import type { ResponseBody } from "./wire.ts";

/** OpenAI Responses. */
export const responses: Dialect = {
  routes: [
    {
      method: "POST",
      path: "/v1/responses",
      operation: { summary: "Answer as OpenAI's Responses API does", body: responsesRequest },
      decode: decodeResponse,
    },
    {
      method: "POST",
      path: "/v1/responses/compact",
      operation: { summary: "Summarise a conversation", body: responsesRequest },
      decode: decodeCompaction,
    },
    { method: "GET", path: "/v1/responses/:id", operation: { summary: "Get a stored response" }, answer: getResponse },
    {
      method: "DELETE",
      path: "/v1/responses/:id",
      operation: { summary: "Delete a stored response" },
      answer: deleteResponse,
    },
  ],
  sockets: [
    {
      path: "/v1/responses",
      operation: { summary: "Open a WebSocket for responses" },
      connect: () => new ResponsesSocket(),
    },
  ],
  basePath: "/v1/responses",
  error: openAiError,
};

async function getResponse({ archive, params: { id = "" } }: ApiRequest): Promise<ResponseBody> {
  const stored = (await archive.get(id)) as StoredResponse | undefined;
  if (!stored) throw notStored(id);
  return wholeResponse(stored);
}

async function deleteResponse({ archive, params: { id = "" } }: ApiRequest): Promise<JsonObject> {
  if (!(await archive.delete(id))) throw notStored(id);
  return { id, object: "response", deleted: true };
}
