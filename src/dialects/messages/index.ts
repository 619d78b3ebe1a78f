import type { Decoded, Dialect } from "../../core/dialect.ts";
import { parseBody } from "../../core/input/parse.ts";
import { estimatePrompt } from "../../core/usage.ts";
import { fieldsSet } from "../common/parse.ts";
import { decodePrompt } from "./decode.ts";
import { MessagesEncoder } from "./encode.ts";
import { anthropicError } from "./error.ts";
import { messagesRequest } from "./schema.ts";

/** Settings that Cursor has no counterpart for. */
const IGNORED = ["temperature", "top_p", "top_k", "service_tier", "context_management", "container", "mcp_servers"];

/** Anthropic Messages. */
export const messages: Dialect = {
  decode(body: unknown): Decoded {
    const request = parseBody(messagesRequest, body);
    const hosted = (request.tools ?? []).flatMap((tool) => (tool.type === "hosted" ? [tool.kind] : []));
    return {
      prompt: decodePrompt(request),
      stream: request.stream ?? false,
      ignored: [...fieldsSet(body, IGNORED), ...new Set(hosted)],
      encoder: new MessagesEncoder(request),
    };
  },
  error: anthropicError,
};

/** A local estimate: Cursor has no way to count without running. */
export function countTokens(body: unknown): object {
  const prompt = decodePrompt(parseBody(messagesRequest, body));
  return { input_tokens: estimatePrompt(prompt, prompt.tools) };
}
