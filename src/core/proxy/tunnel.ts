/** Talks to a proxy. Every kind of connection uses the same tunnel, and so fails in the same words. */
import { once } from "node:events";
import http, { type ClientRequest, type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import https from "node:https";
import { isIP, isIPv6, type Socket } from "node:net";
import { ProxyError } from "./error.ts";
import { hostOf, type ProxyServer, portOf } from "./variables.ts";

const TUNNEL_MS = 15_000;

/** Starts a request to the proxy itself, with its credentials. */
export function requestProxy(
  { url, authorization }: ProxyServer,
  options: { method: string | undefined; path: string | undefined; headers: OutgoingHttpHeaders },
): ClientRequest {
  const headers = { ...options.headers, ...(authorization && { "proxy-authorization": authorization }) };
  // Left to itself, Node would check an https proxy's certificate against the Host header.
  const server = { host: hostOf(url), port: portOf(url), servername: serverName(url) };
  return (url.protocol === "https:" ? https : http).request({ ...options, ...server, headers, agent: false });
}

/** Opens a tunnel to a URL's host, or to `address` in its place. Rejects with a `ProxyError`. */
export async function openTunnel(proxy: ProxyServer, url: URL, address = hostOf(url)): Promise<Socket> {
  const target = `${isIPv6(address) ? `[${address}]` : address}:${portOf(url)}`;
  const name = `${proxy.url.origin} in ${proxy.variable}`;
  const request = requestProxy(proxy, { method: "CONNECT", path: target, headers: { host: target } });
  const late = setTimeout(() => request.destroy(new Error(`no answer in ${TUNNEL_MS / 1000} s`)), TUNNEL_MS);
  const [{ statusCode = 0 }, socket, head] = (await once(request.end(), "connect")
    .catch(({ code, message }: NodeJS.ErrnoException) => {
      throw new ProxyError(`${name} cannot be reached (${code ?? message})`);
    })
    .finally(() => clearTimeout(late))) as [IncomingMessage, Socket, Buffer];
  if (statusCode >= 200 && statusCode < 300) {
    socket.unshift(head);
    return socket.setNoDelay();
  }
  socket.destroy();
  if (statusCode !== 407) throw new ProxyError(`${name} did not connect to ${target} (HTTP ${statusCode})`);
  throw new ProxyError(
    proxy.authorization
      ? `${name} refused the user name and password (HTTP 407)`
      : `${name} needs a user name and password (HTTP 407). Write it as ${proxy.url.protocol}//USER:PASSWORD@${proxy.url.host}`,
  );
}

/** The name to ask a TLS server for. An IP address is none. */
export function serverName(url: URL): string {
  return isIP(hostOf(url)) ? "" : url.hostname;
}

/** Passes each socket's bytes to the other, until either closes. */
export function splice(one: Socket, other: Socket): void {
  for (const [from, to] of [
    [one, other],
    [other, one],
  ] as const) {
    from.on("error", () => to.destroy()).on("close", () => to.destroySoon());
    from.pipe(to);
  }
  if (one.destroyed) other.destroy();
}
