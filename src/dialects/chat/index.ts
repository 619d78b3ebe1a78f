import type { ApiRequest, Decoded, Dialect } from "../../core/dialect.ts";
import { parseBody } from "../../core/input/parse.ts";
import { openAiError } from "../common/openai-error.ts";
import { fieldsSet } from "../common/parse.ts";
import { ignoredSearchOptions } from "../common/search.ts";
import { decodePrompt } from "./decode.ts";
import { ChatEncoder } from "./encode.ts";
import { chatRequest } from "./schema.ts";

/** Settings that Cursor has no counterpart for. */
const IGNORED = [
  "temperature",
  "top_p",
  "top_k",
  "frequency_penalty",
  "presence_penalty",
  "logit_bias",
  "logprobs",
  "top_logprobs",
  "seed",
  "prediction",
  "modalities",
  "service_tier",
  "verbosity",
];

/** OpenAI Chat Completions. */
export const chat: Dialect = {
  routes: [
    {
      method: "POST",
      path: "/v1/chat/completions",
      operation: { summary: "Answer as OpenAI's Chat Completions API does", body: chatRequest },
      decode,
    },
  ],
  basePath: "/v1/chat/completions",
  error: openAiError,
};

function decode({ body }: ApiRequest): Decoded {
  const request = parseBody(chatRequest, body);
  return {
    prompt: decodePrompt(request),
    stream: request.stream ?? false,
    ignored: [...fieldsSet(body, IGNORED), ...ignoredSearchOptions(request.web_search_options, "web_search_options")],
    encoder: new ChatEncoder(request),
  };
}
