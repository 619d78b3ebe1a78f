/** Reads `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, and says which proxy an address is reached through. */
import { unescape as percentDecode } from "node:querystring";
import ipaddr from "ipaddr.js";
import { ProxyError } from "./error.ts";

export type ProxyVariables = Readonly<Record<string, string | undefined>>;

export interface ProxyServer {
  /** The variable that names it. */
  readonly variable: string;
  /** Has no user name or password, and so may be shown. */
  readonly url: URL;
  /** The value of `Proxy-Authorization`. */
  readonly authorization: string | undefined;
}

const FOR_HTTP = ["http_proxy", "HTTP_PROXY"];
/** In order of precedence. */
export const PROXY_VARIABLES = ["https_proxy", "HTTPS_PROXY", ...FOR_HTTP];

let variables: ProxyVariables = process.env;

/** Reads these in place of the environment, in a process whose environment must not hold the password. */
export function useProxyVariables(given: ProxyVariables): void {
  variables = given;
}

export function proxyVariables(): ProxyVariables {
  return Object.fromEntries([...PROXY_VARIABLES, "no_proxy", "NO_PROXY"].map((name) => [name, variables[name]]));
}

export function hasProxy(): boolean {
  return firstSet(PROXY_VARIABLES) !== undefined;
}

/** The proxy for an address, or `undefined` if it is reached directly. Throws if that proxy's variable is malformed. */
export function proxyFor(url: URL): ProxyServer | undefined {
  const variable = firstSet(url.protocol === "https:" ? PROXY_VARIABLES : FOR_HTTP);
  return variable === undefined || isLoopback(url) || isExempt(url) ? undefined : proxyIn(variable);
}

export function proxyIn(variable: string): ProxyServer {
  const value = variables[variable]?.trim() ?? "";
  const url = URL.parse(value.includes("://") ? value : `http://${value}`);
  // The value is never quoted: in one that is malformed, any part may be the password.
  if (!url || !/^https?:$/.test(url.protocol) || `${url.pathname}${url.search}${url.hash}` !== "/") {
    throw new ProxyError(
      `in ${variable} is malformed. Write it as http://HOST:PORT or http://USER:PASSWORD@HOST:PORT (or https://), with the password percent-encoded`,
    );
  }
  const { username, password, origin } = url;
  const authorization = username || password ? basic(percentDecode(username), percentDecode(password)) : undefined;
  return { variable, url: new URL(origin), authorization };
}

export function basic(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
}

/** A URL's host as sockets take it, without the brackets of an IPv6 address. */
export function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, "");
}

export function portOf({ port, protocol }: URL): number {
  return Number(port || (protocol === "https:" ? 443 : 80));
}

export function isLoopback(url: URL): boolean {
  const host = hostOf(url);
  return host === "localhost" || (ipaddr.isValid(host) && ipaddr.process(host).range() === "loopback");
}

function firstSet(names: readonly string[]): string | undefined {
  return names.find((name) => variables[name]?.trim());
}

function isExempt(url: URL): boolean {
  const host = hostOf(url);
  const entries = (variables.no_proxy || variables.NO_PROXY || "").toLowerCase().match(/[^\s,]+/g) ?? [];
  return entries.some((entry) => {
    if (ipaddr.isValidCIDR(entry)) return ipaddr.isValid(host) && isInRange(host, entry);
    const [, name = entry, port] = /^(\[.+\]|[^:]+)(?::(\d+))?$/.exec(entry) ?? [];
    if (port !== undefined && Number(port) !== portOf(url)) return false;
    const domain = name.replace(/^\*?\.|[[\]]/g, "");
    return domain === "*" || host === domain || host.endsWith(`.${domain}`);
  });
}

function isInRange(address: string, range: string): boolean {
  return ipaddr.subnetMatch(ipaddr.parse(address), { inside: ipaddr.parseCIDR(range) }, "outside") === "inside";
}
