import type { FastifyInstance, FastifyRequest } from "fastify";
import type { WebSocketServer } from "ws";
import { CaretgateError } from "../../core/error.ts";
import { routeUpgrades } from "../http/upgrades.ts";
import type { ServerOptions } from "../options.ts";
import { Connection, type MessageChecks } from "./socket-connection.ts";

/** How long a client has to acknowledge that its connection is closing. */
const CLOSE_MS = 2000;
const GOING_AWAY = 1001;

/** Serves the WebSocket routes that the dialects declare. */
export function socketRoutes(app: FastifyInstance, options: ServerOptions, checks: MessageChecks): void {
  const headOf = routeUpgrades(app);
  let server: Promise<WebSocketServer> | undefined;
  const settings = { noServer: true, maxPayload: checks.maxBytes, closeTimeout: CLOSE_MS };

  for (const dialect of options.dialects) {
    for (const { path, operation, connect } of dialect.sockets ?? []) {
      app.get(path, { config: { takesNamedKeys: true, operation } }, async (request, reply) => {
        const head = headOf(request.raw);
        if (!head) {
          const error = new CaretgateError("invalid_request", "GET on this route must ask for a WebSocket.");
          return reply.code(426).header("upgrade", "websocket").send(dialect.error(error, request.id).body);
        }
        checkOrigin(request);
        server ??= import("ws").then(({ WebSocketServer }) => new WebSocketServer(settings));
        const sockets = await server;
        reply.hijack().raw.detachSocket(request.socket);
        sockets.handleUpgrade(request.raw, request.socket, head, (socket) => {
          new Connection(options, checks, { dialect, protocol: connect(), request, socket }).serve();
        });
      });
    }
  }

  app.addHook("preClose", async () => {
    for (const socket of (await server)?.clients ?? []) socket.close(GOING_AWAY);
  });
}

/** Browsers let any page open a WebSocket to any host, and only say where the page is from. */
function checkOrigin({ headers: { origin, host } }: FastifyRequest): void {
  if (origin === undefined || URL.parse(origin)?.host === host) return;
  throw new CaretgateError("forbidden", "A page from another origin may not open a WebSocket to this gateway.");
}
