import cors from "@fastify/cors";
import Fastify, { type FastifyBaseLogger, type FastifyInstance, type FastifyReply, type FastifyRequest } from "fastify";
import type { Host } from "../agents/host.ts";
import { CaretgateError } from "../core/error.ts";
import { parseJson } from "../core/json.ts";
import type { Catalog } from "../gateway/catalog.ts";
import type { Gateway } from "../gateway/gateway.ts";
import type { Store } from "../store/store.ts";
import { checkKey } from "./auth.ts";
import { MAX_BODY_MIB, reportError, sendError } from "./errors.ts";
import { STREAM_TIMING, type StreamTiming } from "./event-stream.ts";
import { dialectOf, gatewayRoutes } from "./gateway-routes.ts";
import { modelRoutes } from "./models.ts";
import { sessionRoutes } from "./session-routes.ts";

export interface ServerOptions {
  readonly gateway: Gateway;
  readonly catalog: Catalog;
  readonly store: Store;
  readonly apiKey: string;
  readonly corsOrigins: readonly string[];
  readonly host?: Host | undefined;
  readonly version: string;
  readonly log: FastifyBaseLogger;
  readonly streamTiming?: StreamTiming;
}

/** How long a client may take to send its request. */
const REQUEST_TIMEOUT_MS = 5 * 60_000;

export async function createServer(options: ServerOptions): Promise<FastifyInstance> {
  const { gateway, catalog, store, host, version, apiKey, corsOrigins, streamTiming = STREAM_TIMING } = options;
  const app = Fastify({
    bodyLimit: MAX_BODY_MIB * 1024 * 1024,
    requestTimeout: REQUEST_TIMEOUT_MS,
    frameworkErrors: onError,
    // Without the query, where some clients put their key.
    loggerInstance: options.log.child(
      {},
      { serializers: { req: ({ method, url }) => ({ method, url: pathOf(url) }) } },
    ),
  });

  // Every body is JSON, whatever it is labelled: `curl -d` calls it a form.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, async (_request: unknown, body: Buffer) =>
    body.length === 0 ? undefined : parseJson(new TextDecoder().decode(body)),
  );

  if (corsOrigins.length > 0) {
    const origin = corsOrigins.includes("*") ? "*" : [...corsOrigins];
    await app.register(cors, { origin, methods: ["GET", "POST", "DELETE"], exposedHeaders: ["*"] });
  }
  app.addHook("onRequest", async (request) => {
    if (request.routeOptions.url !== "/healthz") checkKey(request.headers, apiKey);
  });
  app.setErrorHandler(onError);
  app.setNotFoundHandler(({ method, url }) => {
    throw new CaretgateError("not_found", `There is no route ${method} ${pathOf(url)}. The API is under /v1.`);
  });

  app.get("/healthz", { logLevel: "silent" }, async () => ({ status: "ok" }));
  modelRoutes(app, catalog);
  gatewayRoutes(app, { gateway, store, streamTiming });
  sessionRoutes(app, { host, version, streamTiming });
  return app;
}

function onError(caught: unknown, request: FastifyRequest, reply: FastifyReply): void {
  sendError(reply, dialectOf(request), reportError(request, caught));
}

function pathOf(url: string): string {
  return url.replace(/\?.*/s, "");
}
