import { createRequire } from "node:module";
import type { Ajv, Options, ValidateFunction } from "ajv";
import { LRUCache } from "lru-cache";
import type { JsonObject } from "../transcript.ts";
import { withCpuLimit } from "./cpu-limit.ts";

/** Says what is wrong with a value, or nothing if the schema accepts it. */
export type SchemaCheck = (value: unknown) => string | undefined;

/** As lenient with a schema as the providers that it was written for. */
const OPTIONS: Options = {
  strict: false,
  meta: false,
  validateSchema: false,
  validateFormats: false,
  logger: false,
  ownProperties: true,
  multipleOfPrecision: 9,
  // Unicode mode is needed for `\p{…}`, and rejects harmless escapes such as `\-`.
  code: {
    regExp: Object.assign((pattern: string) => new RegExp(pattern, /\\[pPu]\{/.test(pattern) ? "u" : ""), { code: "" }),
  },
};

const compiled = new LRUCache<string, SchemaCheck>({
  max: 200,
  maxSize: 4_000_000,
  sizeCalculation: (_check, source) => source.length,
});

/** Compiles a user's JSON Schema, of draft 2020-12 or, if it says so, an older one. Throws if it is not usable. */
export function compileSchema(schema: JsonObject): SchemaCheck {
  const source = JSON.stringify(schema);
  const check = compiled.get(source) ?? compile(schema);
  compiled.set(source, check);
  return check;
}

function compile({ $schema, $async: _, ...schema }: JsonObject): SchemaCheck {
  const isOld = typeof $schema === "string" && $schema.includes("draft-0");
  // Loaded here, since most gateways never meet a schema.
  const Validator: typeof Ajv = createRequire(import.meta.url)(isOld ? "ajv" : "ajv/dist/2020.js");
  // One instance for each schema, so that no user's `$id` is visible to another.
  const ajv = new Validator(OPTIONS).removeKeyword("id");
  const validate: ValidateFunction = withCpuLimit(() => ajv.compile(schema));
  return (value) => {
    try {
      return withCpuLimit(() => validate(value)) ? undefined : ajv.errorsText(validate.errors, { dataVar: "value" });
    } catch (caught) {
      return `the schema could not be applied (${(caught as Error).message})`;
    }
  };
}
