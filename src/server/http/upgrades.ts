// Sends a request for a WebSocket through the router like any other, so that it meets the same checks.
import { type IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { FastifyInstance } from "fastify";

/** Gives the bytes that followed a request, if it asks for a WebSocket. */
export type UpgradeHead = (request: IncomingMessage) => Buffer | undefined;

export function routeUpgrades(app: FastifyInstance): UpgradeHead {
  const heads = new WeakMap<IncomingMessage, Buffer>();
  // Java's client and `curl --http2` offer an upgrade to HTTP/2 with every request, which must be served as it is.
  Object.assign(app.server, { shouldUpgradeCallback: isWebSocket });
  app.server.on("upgrade", (request: IncomingMessage, socket: Socket, head: Buffer) => {
    if (!isWebSocket(request)) {
      // Node before 22.21 and 24.9 has no such callback, so the request is read again without the offer.
      socket.unshift(Buffer.concat([withoutUpgrade(request), head]));
      app.server.emit("connection", socket);
      return;
    }
    heads.set(request, head);
    socket.on("error", () => socket.destroy());
    const response = new ServerResponse(request);
    response.shouldKeepAlive = false;
    response.once("finish", () => socket.destroySoon());
    try {
      response.assignSocket(socket);
    } catch {
      // An earlier request on this connection is still being answered.
      socket.destroy();
      return;
    }
    app.routing(request, response);
  });
  return (request) => heads.get(request);
}

function isWebSocket({ method, headers }: IncomingMessage): boolean {
  return method === "GET" && headers.upgrade?.toLowerCase() === "websocket";
}

function withoutUpgrade({ method, url, httpVersion, headers: { upgrade: _, ...headers } }: IncomingMessage): Buffer {
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
  return Buffer.from(`${method} ${url} HTTP/${httpVersion}\r\n${lines.join("")}\r\n`, "latin1");
}
