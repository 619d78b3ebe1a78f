import { isIPv6 } from "node:net";
import { failure, hasCode, systemFailure } from "../core/failure.ts";

const LOOPBACK_FOR_WILDCARD: Readonly<Record<string, string>> = { "0.0.0.0": "127.0.0.1", "::": "::1" };

/** The origin at which a client on this machine reaches a server that listens there. */
export function originOf(host: string, port: number): string {
  const name = LOOPBACK_FOR_WILDCARD[host] ?? host;
  return `http://${isIPv6(name) ? `[${name}]` : name}:${port}`;
}

export function listenFailure(host: string, port: number, caught: unknown): unknown {
  if (hasCode(caught, "EADDRINUSE")) return failure(`Port ${port} is already in use. Choose another with --port.`);
  return systemFailure(`listen on ${host}, port ${port}`, caught);
}
