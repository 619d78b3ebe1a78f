import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { type ClientRequest, createServer, type IncomingMessage } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { pipeline } from "node:stream";
import { requestProxy, splice } from "./tunnel.ts";
import { basic, PROXY_VARIABLES, type ProxyServer, proxyIn, proxyVariables } from "./variables.ts";

const USER = "caretgate";
/** Some clients, such as git, send their password only once they are asked for it. */
const CHALLENGE = 'Basic realm="caretgate"';

/** The stand-in for each value of a variable. */
const standIns = new Map<string, Promise<string>>();

/** The proxy variables that are set, without their passwords: one that has a password names a stand-in instead. */
export async function proxyVariablesForPrograms(): Promise<Record<string, string>> {
  const given = proxyVariables();
  const variables: Record<string, string> = {};
  for (const name of PROXY_VARIABLES) {
    const value = given[name];
    if (value === undefined) continue;
    const proxy = wellFormed(name);
    if (proxy?.authorization && !standIns.has(value)) standIns.set(value, startStandIn(proxy));
    variables[name] = (await standIns.get(value)) ?? value.replace(/^(\w+:\/\/)?.*@/s, "$1");
  }
  return variables;
}

function wellFormed(variable: string): ProxyServer | undefined {
  try {
    return proxyIn(variable);
  } catch {
    return undefined;
  }
}

/**
 * Starts a proxy on loopback that passes everything to `proxy` and adds its credentials, so that other programs can use
 * it without them. Resolves with its URL, whose own password keeps the machine's other users out.
 */
async function startStandIn(proxy: ProxyServer): Promise<string> {
  const password = randomUUID();
  const isAllowed = ({ headers }: IncomingMessage): boolean => headers["proxy-authorization"] === basic(USER, password);
  const passOn = ({ method, url, headers }: IncomingMessage): ClientRequest =>
    requestProxy(proxy, { method, path: url, headers });

  const server = createServer({ requestTimeout: 0 }, (request, response) => {
    if (!isAllowed(request)) return void response.writeHead(407, { "proxy-authenticate": CHALLENGE }).end();
    const onward = passOn(request)
      .on("error", () => (response.headersSent ? response.destroy() : response.writeHead(502).end()))
      .on("response", (reply) => pipeline(reply, response.writeHead(reply.statusCode ?? 502, reply.headers), () => {}));
    response.on("close", () => onward.destroy());
    request.pipe(onward);
  });
  server.on("connect", (request, client: Socket, early) => {
    const refuse = (status: string): void =>
      void client.end(`HTTP/1.1 ${status}\r\ncontent-length: 0\r\n\r\n`).resume();
    client.on("error", () => {}).unshift(early);
    if (!isAllowed(request)) {
      return refuse(`407 Proxy Authentication Required\r\nconnection: close\r\nproxy-authenticate: ${CHALLENGE}`);
    }
    const onward = passOn(request).on("error", () => refuse("502 Bad Gateway"));
    client.on("close", () => onward.destroy());
    onward.end().on("connect", ({ statusCode, statusMessage }, tunnel, head) => {
      if (statusCode !== 200) {
        tunnel.destroy();
        return refuse(`${statusCode} ${statusMessage}`);
      }
      client.write("HTTP/1.1 200 Connection established\r\n\r\n");
      tunnel.unshift(head);
      splice(client, tunnel);
    });
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://${USER}:${password}@127.0.0.1:${(server.address() as AddressInfo).port}`;
}
