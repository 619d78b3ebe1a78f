/** HTTP/1.1 clients that follow the proxy variables. Neither touches the process's own agents or dispatcher. */
import http from "node:http";
import https from "node:https";
import type { Duplex } from "node:stream";
import tls from "node:tls";
import type { Dispatcher } from "undici";
import { ProxyError } from "./error.ts";
import { openTunnel, serverName } from "./tunnel.ts";
import { hasProxy, hostOf, proxyFor } from "./variables.ts";

/** An agent for one origin. With `address`, a proxy is asked for that address, and does not look the name up. */
export function agentFor(url: URL, options: http.AgentOptions = {}, address?: string): http.Agent {
  const secure = url.protocol === "https:";
  const agent = new (secure ? https : http).Agent(options);
  const proxy = proxyFor(url);
  if (!proxy) return agent;
  const createConnection = (_options: unknown, done: (error: unknown, socket?: Duplex) => void): void => {
    openTunnel(proxy, url, address)
      .then((socket) => (secure ? tls.connect({ socket, host: hostOf(url), servername: serverName(url) }) : socket))
      .then((socket) => done(null, socket), done);
  };
  return Object.assign(agent, { createConnection });
}

/** `fetch`, through the proxy that the variables name for the address. */
export const fetchByProxy = fetchBy(proxyFor);

/** `fetch` for our own servers, which passes by a proxy even where `NODE_USE_ENV_PROXY` is set. */
export const fetchDirectly = fetchBy(() => undefined);

function fetchBy(
  route: typeof proxyFor,
): (...args: [...Parameters<typeof fetch>, send?: typeof fetch]) => Promise<Response> {
  let dispatcher: Promise<Dispatcher> | undefined;
  return async (input, init, send = fetch) => {
    if (!hasProxy()) return send(input, init);
    dispatcher ??= createDispatcher(route);
    // Node's types describe its own copy of undici.
    const routed = { ...init, dispatcher: await dispatcher } as unknown as RequestInit;
    return send(input, routed).catch((caught: unknown) => Promise.reject(ProxyError.within(caught) ?? caught));
  };
}

async function createDispatcher(route: typeof proxyFor): Promise<Dispatcher> {
  // The first copy of undici to load supplies the process's dispatcher. This makes sure that it is Node's.
  new Headers();
  const { Agent, buildConnector } = await import("undici");
  const connect = buildConnector({});
  return new Agent({
    async connect(options, done) {
      try {
        const url = new URL(`${options.protocol}//${options.host}`);
        const proxy = route(url);
        const httpSocket = proxy && (await openTunnel(proxy, url));
        if (httpSocket && url.protocol === "http:") done(null, httpSocket);
        else connect({ ...options, httpSocket }, done);
      } catch (caught) {
        done(caught as Error, null);
      }
    },
  });
}
