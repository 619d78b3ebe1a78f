import type { FastifyRequest } from "fastify";
import { advisedFlags, commandLine } from "../core/advice.ts";

export type Origin = Pick<FastifyRequest, "socket" | "headers">;

const LOOPBACK = /^((::ffff:)?127\.[\d.]+|::1)$/;

/**
 * A sentence with the whole command, where it needs flags to find the data folder. The caller has no key, so only one
 * on this machine is told of its paths.
 */
export function exactly({ socket, headers }: Origin, command: string): string {
  const isProxied = ["forwarded", "x-forwarded-for", "x-real-ip"].some((name) => headers[name]);
  const isLocal = LOOPBACK.test(socket.remoteAddress ?? "") && !isProxied;
  return isLocal && advisedFlags() ? ` For this gateway, run \`${commandLine(command)}\`.` : "";
}
