import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { invalidField } from "../../core/error.ts";
import { MAX_DEPTH, MAX_VALUES, measureJson } from "../../core/input/json.ts";
import { sharedList, toolsAsJson } from "../../core/tool-lists.ts";
import { isLink, type JsonObject, MAX_IMAGE_MIB, type Tool } from "../../core/transcript.ts";

export const MAX_MESSAGES = 20_000;
const MAX_TOOLS = 1000;
const MAX_TOOL_CHARACTERS = 4_000_000;
/** How deeply a tool's schema may nest. As protobuf each level takes two, and parsers stop at a hundred. */
const MAX_SCHEMA_DEPTH = 48;

/** Some clients strip the ids of calls and results. Those are then paired in order. */
export const callId = z
  .string()
  .nullish()
  .transform((id) => id ?? "");

/**
 * An array that is refused for its length before any item is looked at, and for its first wrong item alone,
 * so that a huge body costs no more to refuse than to read. Given `replace`, a wrong item gives way to what that returns,
 * unless it holds a list that is too long.
 */
export function list<T>(
  item: z.ZodType<T>,
  max = MAX_MESSAGES,
  replace?: (value: unknown, index: number, error: z.ZodError) => T,
): z.ZodType<T[]> {
  // Compiled at its first use, so that a start does not pay for every dialect.
  let compiled: z.ZodType<T> | undefined;
  return z.unknown().transform((values, context) => {
    if (!Array.isArray(values)) {
      context.issues.push({ code: "invalid_type", expected: "array", input: values });
      return z.NEVER;
    }
    if (values.length > max) {
      context.issues.push({
        code: "custom",
        message: `has ${values.length} items, and the limit is ${max}`,
        input: max,
        params: { isTooLong: true },
      });
      return z.NEVER;
    }
    compiled ??= z.compile(item);
    const items: T[] = [];
    for (const [index, value] of values.entries()) {
      const result = compiled.safeParse(value);
      if (result.success) items.push(result.data);
      else if (replace && !hasTooLongList(result.error)) items.push(replace(value, index, result.error));
      else return failWith(result.error, context, value, [index]);
    }
    return items;
  });
}

/** Fails a transform with the issues of a parse that it made of `input`, which lies at `path` in its own value. */
export function failWith(
  { issues }: z.ZodError,
  context: z.core.ParsePayload,
  input: unknown,
  path: number[] = [],
): never {
  const moved = issues.map((issue) => ({ ...issue, path: [...path, ...issue.path], input }));
  context.issues.push(...(moved as z.core.$ZodRawIssue[]));
  return z.NEVER;
}

function hasTooLongList({ issues }: z.ZodError): boolean {
  return issues.some((issue) => issue.code === "custom" && issue.params?.isTooLong);
}

export function textOrList<T>(item: z.ZodType<T>): z.ZodType<string | T[]> {
  return z.union([z.string(), list(item)], "must be a string or an array");
}

/** One of some kinds of object, told apart by `type`. Any other kind is refused by its name. */
export function kinds<const Options extends readonly [z.core.$ZodTypeDiscriminable, ...z.core.$ZodTypeDiscriminable[]]>(
  ...options: Options
): z.ZodDiscriminatedUnion<Options, "type"> {
  return z.discriminatedUnion("type", options, {
    error: ({ input }) => {
      if (!isJsonObject(input)) return "must be an object";
      return typeof input.type === "string" ? `"${input.type.slice(0, 64)}" cannot be sent to Cursor` : "is missing";
    },
  });
}

export function toolList<T>(tool: z.ZodType<T>): z.ZodType<T[]> {
  return list(tool, MAX_TOOLS);
}

/** Any JSON object. Its contents are not checked, since the body was parsed from JSON. */
export const jsonObject: z.ZodType<JsonObject> = z.custom<JsonObject>(isJsonObject, "must be a JSON object");

export const name: z.ZodString = z.string().min(1).max(256);

/** The type of a tool that only its provider can run. It is quoted in a header, so it must be a plain word. */
export const hostedToolType: z.ZodString = z.string().regex(/^[\w.-]{1,64}$/, "must be the name of a kind of tool");

/** A limit on an answer's tokens. Some clients send a negative one to say that there is none. */
export const tokenLimitOrZero = z
  .int()
  .nullish()
  .transform((limit) => (typeof limit === "number" && limit >= 0 ? limit : undefined));

export const tokenLimit = tokenLimitOrZero.refine((limit) => limit !== 0, "must not be 0");

export const stopSequences: z.ZodType<string[]> = list(z.string().max(1000), 64);

/** An image in base64, with room for the head of a data URL. */
const imageText = z.string().max(Math.ceil(MAX_IMAGE_MIB * 1024 * 1024 * (4 / 3)) + 100, {
  error: `is larger than ${MAX_IMAGE_MIB} MiB`,
  abort: true,
});

export const imageBase64: z.ZodType<string> = imageText.refine(isBase64, "must be base64");

export const imageUrl: z.ZodType<string> = imageText.refine(
  (url) => (url.startsWith("data:") ? isImageData(url) : isWebLink(url)),
  "must be an http(s) URL, or a data URL of the form data:image/TYPE;base64,DATA",
);

function isImageData(url: string): boolean {
  const header = /^data:image\/[\w.+-]+;base64,/.exec(url)?.[0];
  return header !== undefined && isBase64(url.slice(header.length));
}

export function isWebLink(url: string): boolean {
  return isLink(url) && URL.canParse(url);
}

export function isBase64(data: string): boolean {
  return data.length > 0 && !/[^\w+/=\s-]/.test(data);
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** What unparsable arguments count against the limit on values: a throw takes as long as parsing this many. */
const COST_OF_FAILURE = 1000;

/**
 * Makes a parser for the arguments of one request's past calls, which share one limit on their number of values.
 * Clients echo what they could not parse, too. That, and what is past the limit, is shown to the model as text.
 */
export function argumentsParser(): (text: string) => JsonObject {
  let valuesLeft = MAX_VALUES;
  return (text) => {
    if (!text.trim()) return {};
    const { depth, values } = measureJson(text);
    valuesLeft -= values;
    try {
      const value: unknown = valuesLeft >= 0 && depth <= MAX_DEPTH && JSON.parse(text);
      if (isJsonObject(value)) return value;
    } catch {
      valuesLeft -= COST_OF_FAILURE;
    }
    return { arguments: text };
  };
}

export const NO_ARGUMENTS: JsonObject = { type: "object", properties: {} };

/** Checks the tools of a request as a whole, wherever in it they were declared. One declared twice alike counts once. */
export function checkTools(declared: readonly Tool[]): readonly Tool[] {
  if (declared.length > MAX_TOOLS) {
    throw invalidField("tools", `there are ${declared.length}, and the limit is ${MAX_TOOLS}`);
  }
  const byName = new Map<string, Tool>();
  for (const tool of declared) {
    checkSchema(tool.name, tool.inputSchema, 1);
    const earlier = byName.get(tool.name);
    if (!earlier) byName.set(tool.name, tool);
    else if (!isDeepStrictEqual(earlier, tool))
      throw invalidField("tools", `"${tool.name}" is declared twice, differently`);
  }
  const tools = sharedList([...byName.values()]);
  checkToolSize(toolsAsJson(tools).length);
  return tools;
}

function checkSchema(tool: string, value: unknown, depth: number): void {
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw invalidField("tools", `the schema of "${tool}" holds a number that is too large`);
  }
  if (typeof value !== "object" || value === null) return;
  if (depth > MAX_SCHEMA_DEPTH) {
    throw invalidField("tools", `the schema of "${tool}" is nested more than ${MAX_SCHEMA_DEPTH} deep`);
  }
  for (const inner of Object.values(value)) checkSchema(tool, inner, depth + 1);
}

export function checkToolSize(characters: number): void {
  if (characters > MAX_TOOL_CHARACTERS)
    throw invalidField("tools", `they come to over ${MAX_TOOL_CHARACTERS} characters`);
}

/** Those of `fields` that a body sets. */
export function fieldsSet(body: unknown, fields: readonly string[]): string[] {
  return isJsonObject(body) ? fields.filter((field) => body[field] !== undefined && body[field] !== null) : [];
}
