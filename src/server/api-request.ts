// What the server and the dialects know of each other's requests.
import type { FastifyRequest } from "fastify";
import type { ApiRequest, Dialect, Dialects } from "../core/dialect.ts";
import { principalOf } from "./http/caller.ts";
import { modelsOf } from "./models.ts";
import type { ServerOptions } from "./options.ts";

/** The parts of a request that have arrived before it is routed. */
export type RequestHead = Pick<FastifyRequest, "url" | "headers">;

export function apiRequestOf({ store, team, gateway, host }: ServerOptions, request: FastifyRequest): ApiRequest {
  const { id, body, headers, person } = request;
  return {
    id,
    body,
    params: request.params as ApiRequest["params"],
    query: request.query as ApiRequest["query"],
    headers,
    archive: store.archive(person.name),
    models: modelsOf(team, host, principalOf(request)),
    estimateTokens: (prompt) => gateway.estimateTokens(prompt),
  };
}

/** The dialect that a request is in: by its path, or else by its headers. */
export function dialectOf(dialects: Dialects, { url, headers }: RequestHead): Dialect {
  return (
    dialects.find((dialect) => owns(dialect, url)) ??
    dialects.find(({ signatureHeader }) => signatureHeader && headers[signatureHeader]) ??
    dialects[0]
  );
}

/** Whatever a request offers as a key. A header counts on any route, and the query only under its dialect's path. */
export function offeredKeys(dialects: Dialects, { url, headers }: RequestHead): string[] {
  const bearer = /^bearer +(.+)$/i.exec(headers.authorization ?? "")?.[1];
  const others = dialects.flatMap((dialect) => [
    dialect.keyHeader && headers[dialect.keyHeader],
    dialect.keyParameter && owns(dialect, url) && queryOf(url).get(dialect.keyParameter),
  ]);
  return [bearer, ...others].filter((value) => typeof value === "string");
}

/** The path and query of a request, less any key. */
export function urlWithoutKey(dialects: Dialects, url: string): string {
  const query = queryOf(url);
  for (const { keyParameter } of dialects) if (keyParameter) query.delete(keyParameter);
  return query.size > 0 ? `${pathOf(url)}?${query}` : pathOf(url);
}

function owns({ basePath, otherUrls }: Dialect, url: string): boolean {
  return url.startsWith(basePath) || (otherUrls?.test(url) ?? false);
}

export function pathOf(url: string): string {
  return url.replace(/\?.*/s, "");
}

function queryOf(url: string): URLSearchParams {
  return new URLSearchParams(url.slice(pathOf(url).length));
}
