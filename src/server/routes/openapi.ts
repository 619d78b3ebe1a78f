import { z } from "zod";

export interface Operation {
  readonly method: "get" | "post" | "delete";
  /** With parameters in braces. */
  readonly path: string;
  readonly summary: string;
  readonly query?: z.ZodObject;
  readonly body?: z.ZodType;
  readonly response: z.ZodType;
  /** That of the response, if it is not JSON. */
  readonly mediaType?: string;
}

const error = z.object({
  error: z.object({ message: z.string(), type: z.string(), code: z.string(), param: z.string().nullable() }),
});

export function openApiDocument(version: string, operations: readonly Operation[]): object {
  const byPath = Map.groupBy(operations, ({ path }) => path);
  return {
    openapi: "3.1.0",
    info: { title: "Caretgate hosted agents", version },
    security: [{ key: [] }],
    components: { securitySchemes: { key: { type: "http", scheme: "bearer" } } },
    paths: Object.fromEntries(
      Array.from(byPath, ([path, all]) => [path, Object.fromEntries(all.map((one) => [one.method, describe(one)]))]),
    ),
  };
}

function describe({ path, summary, query, body, response, mediaType }: Operation): object {
  const inPath = Array.from(path.matchAll(/\{(\w+)\}/g), ([, name]) => ({
    name,
    in: "path",
    required: true,
    schema: { type: "string" },
  }));
  const inQuery = Object.entries(query?.shape ?? {}).map(([name, schema]) => ({
    name,
    in: "query",
    schema: schemaOf(schema),
  }));
  return {
    summary,
    parameters: [...inPath, ...inQuery],
    requestBody: body && { required: true, ...content(body) },
    responses: {
      "2XX": { description: "Success", ...content(response, mediaType) },
      default: { description: "Failure", ...content(error) },
    },
  };
}

function content(schema: z.ZodType, mediaType = "application/json"): object {
  return { content: { [mediaType]: { schema: schemaOf(schema) } } };
}

function schemaOf(schema: z.ZodType): object {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io: "input" });
  return rest;
}
