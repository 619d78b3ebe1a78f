import { z } from "zod";
import { lenientList } from "../common/content.ts";
import { hostedToolType, jsonObject, name, stopSequences, toolList } from "../common/parse.ts";
import { ignoredSearchOptions } from "../common/search.ts";
import { parts } from "./parts.ts";
import { fields, repeated } from "./proto-json.ts";

const role = z
  .string()
  .toLowerCase()
  .pipe(z.enum(["", "user", "model", "assistant", "function", "tool", "system"], "must be user or model"));

const content = fields(z.object({ role: role.optional(), parts }));

const declaration = fields(
  z.object({
    name,
    description: z.string().default(""),
    parameters: jsonObject.optional(),
    parametersJsonSchema: jsonObject.optional(),
  }),
);

/** Any other field of a tool switches on one that only Google can run. */
const tool = fields(z.looseObject({ functionDeclarations: repeated(toolList(declaration)).default([]) })).transform(
  ({ functionDeclarations, googleSearch, googleSearchRetrieval, ...hosted }) => ({
    functionDeclarations,
    searchOptions:
      googleSearch || googleSearchRetrieval ? ignoredSearchOptions(googleSearch, "googleSearch") : undefined,
    hosted: Object.keys(hosted).filter((kind) => hostedToolType.safeParse(kind).success),
  }),
);

const functionCallingConfig = fields(
  z.object({
    mode: z
      .string()
      .toUpperCase()
      .pipe(z.enum(["MODE_UNSPECIFIED", "AUTO", "ANY", "NONE", "VALIDATED"]))
      .optional(),
    allowedFunctionNames: repeated(toolList(name)).optional(),
  }),
);

const thinkingConfig = fields(
  z.object({
    includeThoughts: z.boolean().optional(),
    thinkingBudget: z.number().optional(),
    thinkingLevel: name.toLowerCase().optional(),
  }),
);

const generationConfig = fields(
  z.looseObject({
    candidateCount: z.int().max(1, "must be 1: Cursor gives one answer").optional(),
    maxOutputTokens: z.int().optional(),
    stopSequences: repeated(stopSequences).optional(),
    responseMimeType: z.string().optional(),
    responseSchema: jsonObject.optional(),
    responseJsonSchema: jsonObject.optional(),
    thinkingConfig: thinkingConfig.optional(),
  }),
);

/** Fields that are not listed are accepted, and dropped. */
export const geminiRequest = fields(
  z.object({
    contents: repeated(lenientList(content))
      .default([])
      .refine(({ length }) => length > 0, "must not be empty"),
    systemInstruction: z
      .preprocess((value) => (typeof value === "string" ? { parts: [{ text: value }] } : value), content)
      .optional(),
    tools: repeated(toolList(tool)).default([]),
    toolConfig: fields(z.object({ functionCallingConfig: functionCallingConfig.optional() })).optional(),
    generationConfig: generationConfig.default({}),
    safetySettings: z.unknown().optional(),
    serviceTier: z.unknown().optional(),
    cachedContent: z.literal("", "Cursor has no cached content; send the contents themselves").optional(),
  }),
);

/** To count tools and instructions too, a client wraps a whole request. */
export const countRequest = fields(z.object({ generateContentRequest: geminiRequest.optional() }));

const count = z.coerce.number().int().nonnegative().default(0);
export const page = fields(z.object({ pageSize: count, pageToken: count }));

export type GeminiRequest = z.infer<typeof geminiRequest>;
export type WireContent = z.infer<typeof content>;
