// The `outputSchema` of an agent or a message.
import { z } from "zod";
import { compileSchema } from "../../core/input/json-schema.ts";
import type { JsonObject } from "../../core/transcript.ts";

export const jsonSchema = z
  .record(z.string(), z.unknown(), "must be a JSON Schema, as an object.")
  .transform((given, context) => usable(() => JSON.parse(JSON.stringify(given)), context));

/** Of a Zod schema, only what JSON Schema can say is checked. */
export const zodOrJsonSchema = z.preprocess(
  (given, context) =>
    given instanceof z.core.$ZodType ? usable(() => ({ ...z.toJSONSchema(given) }) as JsonObject, context) : given,
  jsonSchema,
);

function usable(make: () => JsonObject, context: z.core.$RefinementCtx): JsonObject {
  try {
    const schema = make();
    compileSchema(schema);
    return schema;
  } catch (caught) {
    context.addIssue(`cannot be used (${(caught as Error).message.split("\n")[0]}).`);
    return z.NEVER;
  }
}
