import type { MessageTokensCount } from "@anthropic-ai/sdk/resources/messages";
import type { ApiRequest, Decoded, Dialect } from "../../core/dialect.ts";
import { parseBody } from "../../core/input/parse.ts";
import { fieldsSet } from "../common/parse.ts";
import { isSearchTool } from "../common/search.ts";
import { decodePrompt } from "./decode.ts";
import { MessagesEncoder } from "./encode.ts";
import { anthropicError } from "./error.ts";
import { messagesRequest } from "./schema.ts";

/** Settings that Cursor has no counterpart for. */
const IGNORED = ["temperature", "top_p", "top_k", "service_tier", "context_management", "container", "mcp_servers"];

/** Anthropic Messages. */
export const messages: Dialect = {
  routes: [
    {
      method: "POST",
      path: "/v1/messages",
      operation: { summary: "Answer as Anthropic's Messages API does", body: messagesRequest },
      decode,
    },
    {
      method: "POST",
      path: "/v1/messages/count_tokens",
      operation: { summary: "Estimate a request's tokens, in Anthropic's form", body: messagesRequest },
      answer: countTokens,
    },
  ],
  basePath: "/v1/messages",
  signatureHeader: "anthropic-version",
  keyHeader: "x-api-key",
  headers: ["anthropic-beta"],
  error: anthropicError,
};

function decode({ id, body, headers }: ApiRequest): Decoded {
  const request = parseBody(messagesRequest, body);
  const hosted = (request.tools ?? []).flatMap((tool) => {
    if (tool.type !== "hosted") return [];
    return isSearchTool(tool.kind) ? tool.searchOptions : [tool.kind];
  });
  // Claude Code takes `[1m]` off a model's name, and sends this beta in its place.
  const suffix = String(headers["anthropic-beta"]).includes("context-1m-") ? "[1m]" : "";
  return {
    prompt: { ...decodePrompt(request), model: request.model + suffix },
    stream: request.stream ?? false,
    ignored: [...fieldsSet(body, IGNORED), ...new Set(hosted)],
    encoder: new MessagesEncoder(request, id),
  };
}

async function countTokens({ body, estimateTokens }: ApiRequest): Promise<MessageTokensCount> {
  return { input_tokens: await estimateTokens(decodePrompt(parseBody(messagesRequest, body))) };
}
