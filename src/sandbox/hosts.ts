/** The entries of a sandbox's `network`. */
import { isLoopback, portOf } from "../core/proxy/variables.ts";

export interface HostPattern {
  /** As a URL spells it. It starts with `*.` if it stands for every name under a domain. */
  readonly hostname: string;
  /** Without one, every port. */
  readonly port: number | undefined;
}

const ENTRY = /^(\*\.)?(\[[0-9a-f:.]+\]|[\p{L}\p{N}_-]+(?:\.[\p{L}\p{N}_-]+)*)\.?(?::(\d{1,5}))?$/iu;
/** The names of this machine that are one to a pattern, since programs differ in which they pick. */
const LOCALHOST = ["localhost", "127.0.0.1", "[::1]"];

/** Gives nothing for an entry that is malformed. */
export function parseHost(entry: string): HostPattern | undefined {
  const [, wildcard = "", host, digits] = ENTRY.exec(entry) ?? [];
  const url = host && URL.parse(`http://${host}`);
  const port = digits === undefined ? undefined : Number(digits);
  if (!url || port === 0 || (port ?? 0) > 65_535) return undefined;
  if (wildcard && /^[\d.]+$|^\[/.test(url.hostname)) return undefined;
  return { hostname: wildcard + url.hostname, port };
}

export function allowsUrl(network: readonly string[], url: URL): boolean {
  const hostname = url.hostname.replace(/\.$/, "");
  return /^https?:$/.test(url.protocol) && allowsHost(network, { hostname, port: portOf(url) });
}

/** Whether `network` allows everything that `wanted` stands for. */
export function allowsHost(network: readonly string[], wanted: HostPattern): boolean {
  return patternsOf(network).some(
    ({ hostname, port }) =>
      (port === undefined || port === wanted.port) &&
      (hostname === wanted.hostname ||
        (hostname.startsWith("*.") && wanted.hostname.endsWith(hostname.slice(1))) ||
        (LOCALHOST.includes(hostname) && LOCALHOST.includes(wanted.hostname))),
  );
}

/** The entries that name this machine. */
export function loopbackHosts(network: readonly string[]): HostPattern[] {
  return patternsOf(network).filter(
    ({ hostname }) => !hostname.startsWith("*.") && isLoopback(new URL(`http://${hostname}`)),
  );
}

function patternsOf(network: readonly string[]): HostPattern[] {
  return network.flatMap((entry) => parseHost(entry) ?? []);
}
