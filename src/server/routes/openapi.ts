import type { FastifyInstance, RouteOptions } from "fastify";
import { z } from "zod";
import type { Operation } from "../../core/operation.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** A route without one is listed by its path alone. `false` leaves out what is a file, and not part of an API. */
    operation?: Operation | false;
  }
}

/** A parameter, perhaps with a pattern; a last `*`; or an escaped colon. */
const PATH_SYNTAX = /::|:(\w+)(?:\(.*?\))?|\*$/g;

const CONSOLE_ROUTE = "For the console's own use. It may change in any release";

/** What the errors of every dialect have. Each adds its vendor's fields. */
const error = z.object({ error: z.looseObject({ message: z.string() }) });

/** Serves `/openapi.json`, which describes every route that is added to `app` from now on. */
export function openApiRoute(app: FastifyInstance, version: string): void {
  const routes: RouteOptions[] = [];
  let document: object | undefined;
  app.addHook("onRoute", (route) => void routes.push(route));
  const config = { takesNamedKeys: true, operation: { summary: "Get this document" } };
  app.get("/openapi.json", { config }, async () => {
    document ??= documentOf(version, routes);
    return document;
  });
}

function documentOf(version: string, routes: readonly RouteOptions[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const { method, url, config: { operation, isPublic } = {} } of routes) {
    if (operation === false) continue;
    const path = url.replace(PATH_SYNTAX, (found, name = "name") => (found === "::" ? ":" : `{${name}}`));
    const summary = path.startsWith("/console/") ? CONSOLE_ROUTE : undefined;
    for (const one of [method].flat().filter((name) => name !== "HEAD" && name !== "OPTIONS")) {
      const described = { ...describe(path, { summary, ...operation }), ...(isPublic && { security: [] }) };
      paths[path] = { ...paths[path], [one.toLowerCase()]: described };
    }
  }
  return {
    openapi: "3.1.0",
    info: { title: "Caretgate", version },
    security: [{ key: [] }],
    components: { securitySchemes: { key: { type: "http", scheme: "bearer" } } },
    paths,
  };
}

function describe(
  path: string,
  { summary, headers, query, body, response, mediaType, failure = error }: Partial<Operation>,
): object {
  const inPath = Array.from(path.matchAll(/\{(\w+)\}/g), ([, name]) => ({
    name,
    in: "path",
    required: true,
    schema: { type: "string" },
  }));
  const parameters = (place: string, fields: z.ZodType | undefined): object[] =>
    Object.entries((fields && schemaOf(fields).properties) ?? {}).map(([name, schema]) => ({
      name,
      in: place,
      schema,
    }));
  return {
    summary,
    parameters: [...inPath, ...parameters("query", query), ...parameters("header", headers)],
    requestBody: body && { required: true, ...content(body) },
    responses: {
      "2XX": { description: "Success", ...(response && content(response, mediaType)) },
      default: { description: "Failure", ...content(failure) },
    },
  };
}

function content(schema: z.ZodType, mediaType = "application/json"): object {
  return { content: { [mediaType]: { schema: schemaOf(schema) } } };
}

function schemaOf(schema: z.ZodType): z.core.JSONSchema.BaseSchema {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
  return rest;
}
