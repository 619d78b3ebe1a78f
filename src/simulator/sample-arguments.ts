import type { Json, JsonObject } from "../core/transcript.ts";

const ECHO = ["echo", "simulated"];
/** A schema may refer to itself, or ask for any number of items. */
const MAX_VALUES = 200;

const BY_FORMAT: ReadonlyMap<unknown, string> = new Map([
  ["date", "2030-01-01"],
  ["time", "12:00:00Z"],
  ["date-time", "2030-01-01T12:00:00Z"],
  ["email", "demo@example.invalid"],
  ["uri", "https://example.invalid/"],
  ["uuid", "00000000-0000-4000-8000-000000000000"],
]);
const BY_NAME: readonly (readonly [RegExp, string])[] = [
  [/command|cmd|script/i, ECHO.join(" ")],
  [/ur[li]/i, "https://example.invalid/"],
  [/file/i, "README.md"],
  [/path|dir|folder/i, "."],
  [/pattern|glob/i, "README*"],
  [/city|location|place/i, "Paris"],
];

/** Harmless values for the required properties of a tool's JSON Schema. It does not try to match a `pattern`. */
export function sampleArguments(root: JsonObject): JsonObject {
  let budget = MAX_VALUES;

  function sample(schema: JsonObject, name: string): Json {
    if (budget-- <= 0) return null;
    if (schema.const !== undefined) return schema.const;
    if (schema.enum) return list(schema.enum)[0] ?? null;
    if (typeof schema.$ref === "string") {
      return sample(
        schema.$ref
          .split("/")
          .slice(1)
          .reduce((parent, key) => object(parent[key]), root),
        name,
      );
    }
    const [branch] = list(schema.anyOf ?? schema.oneOf ?? schema.allOf);
    if (branch && !schema.properties) return sample(object(branch), name);

    switch ([schema.type].flat().find((type) => type !== "null") ?? (schema.properties ? "object" : schema.type)) {
      case "object": {
        const properties = object(schema.properties);
        const required = list(schema.required).map(String);
        return Object.fromEntries(required.map((key) => [key, sample(object(properties[key]), key)]));
      }
      case "array":
        if (/command|cmd|argv/i.test(name)) return ECHO;
        return Array.from({ length: Math.min(number(schema.minItems) ?? 1, budget) }, () =>
          sample(object(schema.items), name),
        );
      case "integer":
      case "number": {
        const least = number(schema.minimum) ?? (number(schema.exclusiveMinimum) ?? 0) + 1;
        const most = number(schema.maximum) ?? (number(schema.exclusiveMaximum) ?? Number.POSITIVE_INFINITY) - 1;
        return Math.min(Math.max(least, 1), most);
      }
      case "boolean":
        return false;
      case "null":
        return null;
      default: {
        const text = BY_FORMAT.get(schema.format) ?? BY_NAME.find(([names]) => names.test(name))?.[1] ?? "demo";
        return text.padEnd(Math.min(number(schema.minLength) ?? 0, MAX_VALUES), "o").slice(0, number(schema.maxLength));
      }
    }
  }

  return object(sample(root, ""));
}

function object(value: Json | undefined): JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) ? (value as JsonObject) : {};
}

function list(value: Json | undefined): readonly Json[] {
  return Array.isArray(value) ? value : [];
}

function number(value: Json | undefined): number | undefined {
  return typeof value === "number" ? value : undefined;
}
