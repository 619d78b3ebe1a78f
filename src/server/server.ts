import cors from "@fastify/cors";
import Fastify, { type FastifyInstance, type FastifyReply, type FastifyRequest, LogController } from "fastify";
import { databaseDown, shuttingDown } from "../core/error.ts";
import { isId, newRequestId } from "../core/ids.ts";
import { dialectOf, pathOf } from "./api-request.ts";
import { Auth, notForNamedKeys } from "./auth.ts";
import { consoleFiles } from "./console/files.ts";
import { consoleRoutes } from "./console/routes.ts";
import { readBodies } from "./http/bodies.ts";
import { reportError, sendError } from "./http/errors.ts";
import type { ServerOptions } from "./options.ts";
import { noSuchRoute, urlMender } from "./paths.ts";
import { acceptPeer, PEER_HEADER, peerRequestId } from "./peers.ts";
import { recordRefusal } from "./refusals.ts";
import { channelRoute } from "./routes/channels.ts";
import { gatewayRoutes } from "./routes/gateway.ts";
import { mcpRoute } from "./routes/mcp.ts";
import { metricsRoute } from "./routes/metrics.ts";
import { modelRoutes } from "./routes/models.ts";
import { openApiRoute } from "./routes/openapi.ts";
import { sessionRoutes } from "./routes/sessions.ts";
import { socketRoutes } from "./routes/sockets.ts";

const MAX_BODY_BYTES = 64 * 1024 * 1024;
/** How long a client may take to send its request. */
const REQUEST_TIMEOUT_MS = 5 * 60_000;

export async function createServer(options: ServerOptions): Promise<FastifyInstance> {
  const { team, store, cluster, traffic, corsOrigins, dialects } = options;
  const auth = new Auth(team, store.users, options.apiKey, dialects);
  const onError = async (caught: unknown, request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> => {
    const error = reportError(request, caught);
    const startsRuns = request.routeOptions.config?.startsRuns;
    if (startsRuns) await recordRefusal(options, request, error, startsRuns);
    return sendError(reply, dialectOf(dialects, request), error);
  };
  const mend = urlMender(dialects);
  const app = Fastify({
    rewriteUrl: ({ url = "" }) => mend(url),
    bodyLimit: MAX_BODY_BYTES,
    requestTimeout: REQUEST_TIMEOUT_MS,
    frameworkErrors: onError,
    schemaController: { compilersFactory: { buildValidator: noSchemas, buildSerializer: noSchemas } },
    loggerInstance: options.log,
    logController: new LogController({ disableRequestLogging: true }),
    genReqId: ({ headers }) => [peerRequestId(headers) ?? ""].find(isId) ?? newRequestId(),
  });

  const hold = readBodies(app);

  if (corsOrigins.length > 0) {
    const origin = corsOrigins.includes("*") ? "*" : [...corsOrigins];
    await app.register(cors, { origin, methods: ["GET", "POST", "DELETE"], exposedHeaders: ["*"] });
  }

  function checkReady(): void {
    if (traffic.isDraining) throw shuttingDown();
    if (cluster && !cluster.isConnected) throw databaseDown();
  }

  app.addHook("onRequest", async (request, reply) => {
    // OpenAI's libraries read the first, and Anthropic's the second.
    reply.headers({ "x-request-id": request.id, "request-id": request.id });
    const { config, url } = request.routeOptions;
    if (config.isPublic) return;
    if (url !== "/metrics") checkReady();
    const isFromPeer = config.takesPeers && request.headers[PEER_HEADER];
    Object.assign(request, await (isFromPeer ? team.identify(acceptPeer(cluster, reply)) : auth.identify(request)));
    if (request.namedKey && !config.takesNamedKeys && !request.is404) throw notForNamedKeys(request.namedKey);
  });
  app.addHook("onResponse", async (request, reply) => logResponse(request, reply));
  app.setErrorHandler(onError);
  app.setNotFoundHandler(({ method, url }) => {
    throw noSuchRoute(method, pathOf(url));
  });

  openApiRoute(app, options.about.version);
  const health = { isPublic: true, operation: { summary: "Check that this node is ready for requests" } };
  app.get("/healthz", { logLevel: "silent", config: health }, async () => {
    checkReady();
    return { status: "ok" };
  });
  metricsRoute(app, options);
  modelRoutes(app, options);
  gatewayRoutes(app, options);
  socketRoutes(app, options, {
    maxBytes: MAX_BODY_BYTES,
    hold,
    async identify(request) {
      checkReady();
      return auth.identify(request);
    },
  });
  sessionRoutes(app, options, auth);
  mcpRoute(app, options);
  channelRoute(app, options);
  consoleRoutes(app, options, auth);
  await app.register(consoleFiles);
  return app;
}

/** Routes check their input with Zod. Without this, Fastify loads schema compilers of its own at every start. */
function noSchemas(): never {
  throw new Error("A route cannot have a Fastify schema.");
}

/** One line a request, without the query, where some clients put their key. The console's polling is not news. */
function logResponse({ method, url, log, person, namedKey }: FastifyRequest, reply: FastifyReply): void {
  const details = {
    user: person?.name,
    keyName: namedKey?.name,
    way: reply.getHeader("x-caretgate-continuation"),
    ms: Math.round(reply.elapsedTime),
  };
  log[method === "GET" && reply.statusCode < 400 ? "debug" : "info"](
    details,
    "%s %s %d",
    method,
    pathOf(url),
    reply.statusCode,
  );
}
