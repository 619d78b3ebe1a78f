/** The SDK reads no proxy variable and takes no agent, so the functions of Node that it calls are wrapped. */
import http from "node:http";
import http2 from "node:http2";
import https from "node:https";
import { syncBuiltinESMExports } from "node:module";
import { agentFor, fetchByProxy } from "../../core/proxy/http1.ts";
import { http2Route } from "../../core/proxy/http2.ts";
import { proxyVariablesForPrograms } from "../../core/proxy/stand-in.ts";
import { hasProxy, type ProxyVariables, useProxyVariables } from "../../core/proxy/variables.ts";

type Covers = (url: URL) => boolean;

let routing: Promise<void> | undefined;

/**
 * Makes calls to the addresses that `covers` accepts follow the proxy variables, and leaves all others as they were.
 * It does nothing without a proxy, and is never undone, since the SDK still sends requests after it is closed.
 */
export async function routeSdk(covers: Covers): Promise<void> {
  if (!hasProxy()) return;
  routing ??= wrapNode(covers);
  await routing;
}

/** Routes all of a worker's calls, and gives the programs that it starts the proxy variables. */
export async function routeWorker(variables: ProxyVariables): Promise<void> {
  useProxyVariables(variables);
  await routeSdk(() => true);
  Object.assign(process.env, await proxyVariablesForPrograms());
}

async function wrapNode(covers: Covers): Promise<void> {
  const covered = (target: unknown): URL | undefined => {
    const url = typeof target === "string" || target instanceof URL ? URL.parse(String(target)) : null;
    return url && covers(url) ? url : undefined;
  };
  /** Adds options to a function that is called as `(url, options?, listener?)`. The caller's own options win. */
  const withOptions = <F extends object>(original: F, optionsFor: (url: URL) => object): F =>
    new Proxy(original, {
      apply(call, self, args: unknown[]) {
        const [target, ...rest] = args;
        const url = covered(target);
        if (!url) return Reflect.apply(call as () => unknown, self, args);
        const given = typeof rest[0] === "function" ? {} : rest.shift();
        return Reflect.apply(call as () => unknown, self, [target, { ...optionsFor(url), ...Object(given) }, ...rest]);
      },
    });
  const agents = new Map<string, http.Agent>();
  const withAgent = (url: URL): http.RequestOptions => {
    const agent = agents.get(url.origin) ?? agentFor(url, { keepAlive: true, timeout: 5000 });
    agents.set(url.origin, agent);
    return { agent };
  };

  http2.connect = withOptions(http2.connect, await http2Route());
  http.request = withOptions(http.request, withAgent);
  https.request = withOptions(https.request, withAgent);
  syncBuiltinESMExports();
  const { fetch } = globalThis;
  globalThis.fetch = (input, init) =>
    covered(input instanceof Request ? input.url : input) ? fetchByProxy(input, init, fetch) : fetch(input, init);
}
