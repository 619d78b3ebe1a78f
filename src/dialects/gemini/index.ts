import type { CountTokensResponse } from "@google/genai";
import { z } from "zod";
import type { ApiRequest, Decoded, Dialect, Route } from "../../core/dialect.ts";
import { parseBody } from "../../core/input/parse.ts";
import { fieldsSet } from "../common/parse.ts";
import { decodePrompt } from "./decode.ts";
import { GeminiEncoder } from "./encode.ts";
import { googleError } from "./error.ts";
import { getModel, listModels } from "./models.ts";
import { countRequest, geminiRequest, page } from "./schema.ts";

/** Settings that Cursor has no counterpart for: those of the request, and those of its `generationConfig`. */
const IGNORED = ["safetySettings", "serviceTier"];
const IGNORED_CONFIG = [
  "temperature",
  "topP",
  "topK",
  "seed",
  "presencePenalty",
  "frequencyPenalty",
  "responseLogprobs",
  "logprobs",
  "responseModalities",
  "responseFormat",
  "mediaResolution",
  "speechConfig",
  "imageConfig",
];

/** Gemini CLI uses the first, and Google's newer libraries the second. */
const VERSIONS = ["v1beta", "v1"];

/** Google's Gemini API. */
export const gemini: Dialect = {
  routes: [
    ...VERSIONS.flatMap((version): Route[] => {
      const model = `/${version}/models/:model(^.+)`;
      return [
        {
          method: "POST",
          path: `${model}::generateContent`,
          operation: { summary: "Answer as Google's Gemini API does", body: geminiRequest },
          decode: (request) => decode(request, false),
        },
        {
          method: "POST",
          path: `${model}::streamGenerateContent`,
          operation: { summary: "Stream an answer as Google's Gemini API does", body: geminiRequest },
          decode: (request) => decode(request, true),
        },
        {
          method: "POST",
          path: `${model}::countTokens`,
          operation: {
            summary: "Estimate a request's tokens, in Google's form",
            body: z.union([geminiRequest, countRequest]),
          },
          answer: countTokens,
        },
      ];
    }),
    {
      method: "GET",
      path: "/v1beta/models",
      operation: { summary: "List the models, in Google's form", query: page },
      answer: listModels,
    },
    {
      method: "GET",
      path: "/v1beta/models/*",
      operation: { summary: "Get a model, in Google's form" },
      answer: getModel,
    },
  ],
  sharedModelRoutes: { list: listModels, get: getModel },
  basePath: "/v1beta",
  otherUrls: /^\/v1\/models\b[^?]*(:\w+(Content|Tokens)\b|\?(.*&)?key=)/,
  signatureHeader: "x-goog-api-key",
  keyHeader: "x-goog-api-key",
  keyParameter: "key",
  error: googleError,
};

function decode({ body, query, params: { model = "" } }: ApiRequest, stream: boolean): Decoded {
  const request = parseBody(geminiRequest, body);
  const config = request.generationConfig;
  const hosted = new Set(request.tools.flatMap(({ hosted, searchOptions = [] }) => [...hosted, ...searchOptions]));
  const includeThoughts = config.thinkingConfig?.includeThoughts ?? false;
  return {
    prompt: decodePrompt(request, model),
    stream,
    ignored: [...fieldsSet(config, IGNORED_CONFIG), ...fieldsSet(request, IGNORED), ...hosted],
    encoder: new GeminiEncoder({ model, includeThoughts, isArray: (query.alt ?? query.$alt) !== "sse" }),
  };
}

async function countTokens({ body, params: { model = "" }, estimateTokens }: ApiRequest): Promise<object> {
  const request = parseBody(countRequest, body).generateContentRequest ?? parseBody(geminiRequest, body);
  return { totalTokens: await estimateTokens(decodePrompt(request, model)) } satisfies CountTokensResponse;
}
