import type { Json, JsonObject } from "../../core/transcript.ts";
import { isJsonObject } from "../common/parse.ts";
import { camelCase } from "./proto-json.ts";

const HOLDS_SCHEMAS = new Set(["items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not"]);
const HOLDS_NAMED_SCHEMAS = new Set(["properties", "$defs", "definitions"]);
/** Google writes these 64-bit integers as strings. */
const COUNT = /^(min|max)(Items|Length|Properties)$/;

/** Turns a schema in Google's OpenAPI style into JSON Schema. One that is JSON Schema already keeps its meaning. */
export function toJsonSchema(schema: JsonObject): JsonObject {
  const { nullable, propertyOrdering, ...converted } = Object.fromEntries(
    Object.entries(schema).flatMap(([field, value]) => {
      const keyword = camelCase(field);
      const isUnset = (value === null && keyword !== "const") || value === "TYPE_UNSPECIFIED";
      return isUnset ? [] : [[keyword, convert(keyword, value)]];
    }),
  );
  const { type, enum: values } = converted;
  // The members of an enum are strings there, whatever its type.
  if ((type === "integer" || type === "number") && Array.isArray(values))
    converted.enum = values.map((value) => (typeof value === "string" ? Number(value) : value));
  return nullable === true ? { anyOf: [converted, { type: "null" }] } : converted;
}

function convert(keyword: string, value: Json): Json {
  if (HOLDS_SCHEMAS.has(keyword)) return within(value);
  if (HOLDS_NAMED_SCHEMAS.has(keyword) && isJsonObject(value))
    return Object.fromEntries(Object.entries(value).map(([name, schema]) => [name, within(schema)]));
  if (typeof value !== "string") return value;
  if (keyword === "type") return value.toLowerCase();
  return COUNT.test(keyword) ? Number(value) : value;
}

function within(value: Json): Json {
  if (Array.isArray(value)) return value.map(within);
  return isJsonObject(value) ? toJsonSchema(value) : value;
}
