/** The gateway's end of a sandbox's network: every connection that leaves the sandbox is made here. */
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { createServer, type IncomingMessage, request, type Server, type ServerResponse } from "node:http";
import { connect, isIP, type Socket } from "node:net";
import { pipeline } from "node:stream";
import ipaddr from "ipaddr.js";
import { openTunnel, requestProxy, splice } from "../core/proxy/tunnel.ts";
import { hostOf, isLoopback, portOf, proxyFor } from "../core/proxy/variables.ts";
import { allowsUrl } from "./hosts.ts";

/** Where a name must not lead: to this machine, or to a cloud's metadata service. */
const LOCAL_RANGES = ["loopback", "linkLocal", "unspecified"];
const MAX_CONNECTIONS = 256;

export function outOfReach(host: string): string {
  return `${host} is not in the sandbox's network list.`;
}

/** An HTTP proxy that reaches only the hosts in `network`, through the gateway's own proxy if it has one. */
export function createEgress(network: readonly string[]): Server {
  const server = createServer({ requestTimeout: 0 }, (incoming, response) => {
    const url = URL.parse(incoming.url ?? "");
    const refuse = (status: number, reason: string): void => void response.writeHead(status).end(`${reason}\n`);
    if (url?.protocol !== "http:") return refuse(400, "This is a proxy.");
    if (!allowsUrl(network, url)) return refuse(403, outOfReach(url.host));
    forward(url, incoming, response).catch((caught: Error) => refuse(502, caught.message));
  });
  server.maxConnections = MAX_CONNECTIONS;
  return server.on("connect", ({ url: target }: IncomingMessage, client: Socket, early) => {
    const url = URL.parse(`https://${target}`);
    // Most clients show the status line, and none the body.
    const refuse = (status: string): void => void client.end(`HTTP/1.1 ${status}\r\n\r\n`).resume();
    client.on("error", () => {}).unshift(early);
    if (!url) return refuse("400 Bad Request");
    if (!allowsUrl(network, url)) return refuse(`403 ${outOfReach(url.host)}`);
    tunnelTo(url).then(
      (upstream) => {
        client.write("HTTP/1.1 200 Connection established\r\n\r\n");
        splice(client, upstream);
      },
      () => refuse("502 Bad Gateway"),
    );
  });
}

async function forward(url: URL, incoming: IncomingMessage, response: ServerResponse): Promise<void> {
  const { "proxy-authorization": _, "proxy-connection": __, ...rest } = incoming.headers;
  // Another name in this header would reach another site on the same address.
  const options = { method: incoming.method, headers: { ...rest, host: url.host } };
  const proxy = proxyFor(url);
  const socket = proxy ? undefined : await connectTo(url);
  const onward = proxy
    ? requestProxy(proxy, { ...options, path: url.href })
    : request({ ...options, path: url.pathname + url.search, createConnection: () => socket });
  onward.on("error", () => response.destroy());
  response.on("close", () => onward.destroy());
  if (response.destroyed) onward.destroy();
  const [reply] = (await once(incoming.pipe(onward), "response")) as [IncomingMessage];
  pipeline(reply, response.writeHead(reply.statusCode ?? 502, reply.rawHeaders), () => {});
}

async function tunnelTo(url: URL): Promise<Socket> {
  const proxy = proxyFor(url);
  return proxy ? openTunnel(proxy, url) : connectTo(url);
}

/** Connects to the very addresses that were checked. */
async function connectTo(url: URL): Promise<Socket> {
  const host = hostOf(url);
  const isMeant = isIP(host) !== 0 || isLoopback(url);
  const found = await lookup(host, { all: true });
  const addresses = found.filter(({ address }) => isMeant || !LOCAL_RANGES.includes(ipaddr.process(address).range()));
  if (addresses.length === 0) throw new Error(`${host} leads to a local address, which the sandbox must name itself.`);
  const socket = connect({
    host,
    port: portOf(url),
    allowHalfOpen: true,
    autoSelectFamily: true,
    lookup: (_host, _options, done) => done(null, addresses),
  });
  await once(socket, "connect");
  return socket;
}
