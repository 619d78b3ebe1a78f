/** The ways out of one sandbox. */
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import { join } from "node:path";
import { splice } from "../core/proxy/tunnel.ts";
import { PROXY_VARIABLES } from "../core/proxy/variables.ts";
import { createEgress } from "./egress.ts";
import { type HostPattern, loopbackHosts } from "./hosts.ts";
import type { Bridge } from "./programs/messages.ts";

export interface Network {
  /** What points a command's programs at the proxy. */
  readonly env: Readonly<Record<string, string>>;
  /** On Linux: the ports of the sandbox's own loopback that lead out. */
  readonly bridges: readonly Bridge[];
  /** On macOS, where a sandbox shares the machine's loopback: the ports that it may connect to. */
  readonly ports: readonly (number | "*")[];
  close(): void;
}

/** Below this, a process without privileges cannot listen. */
const FIRST_FREE_PORT = 1024;
const PROXY_PORT = 3128;

/** `folder` is for sockets, and is to be shown read-only in the sandbox. */
export async function openNetwork(hosts: readonly string[], folder: string): Promise<Network> {
  const servers: Server[] = [];
  const sockets = new Set<Socket>();
  const close = (): void => {
    for (const server of servers) server.close();
    for (const socket of sockets) socket.destroy();
  };
  const listen = async (server: Server, where: object): Promise<Server> => {
    server.on("connection", (socket) => sockets.add(socket.on("close", () => sockets.delete(socket))));
    servers.push(server.listen(where));
    await once(server, "listening");
    return server.on("error", () => {});
  };
  const bridge = async (host: string, port: number, server: Server): Promise<Bridge> => {
    const path = join(folder, String(servers.length));
    await listen(server, { path });
    return { host, port, path };
  };

  const local = loopbackHosts(hosts);
  try {
    if (process.platform === "darwin") {
      const { port } = (await listen(createEgress(hosts), { host: "127.0.0.1", port: 0 })).address() as AddressInfo;
      return { env: variables(port, true), bridges: [], ports: [port, ...local.map(({ port }) => port ?? "*")], close };
    }
    const direct = new Map(local.filter(isBridged).map((host) => [`${addressInside(host)} ${host.port}`, host]));
    let proxyPort = PROXY_PORT;
    while (local.some(({ port }) => port === proxyPort)) proxyPort++;
    const bridges = [await bridge("127.0.0.1", proxyPort, createEgress(hosts))];
    for (const host of direct.values()) bridges.push(await bridge(addressInside(host), host.port, forwarderTo(host)));
    return { env: variables(proxyPort, local.every(isBridged)), bridges, ports: [], close };
  } catch (caught) {
    close();
    throw caught;
  }
}

/** Whether a port of this machine appears as the same port in the sandbox, for any protocol. */
function isBridged(host: HostPattern): host is HostPattern & { port: number } {
  return (host.port ?? 0) >= FIRST_FREE_PORT;
}

function addressInside({ hostname }: HostPattern): string {
  return hostname === "localhost" ? "127.0.0.1" : hostname.replace(/^\[|\]$/g, "");
}

function forwarderTo({ hostname, port }: HostPattern & { port: number }): Server {
  const target = { host: hostname.replace(/^\[|\]$/g, ""), port, allowHalfOpen: true };
  return createServer({ allowHalfOpen: true }, (socket) => splice(socket, connect(target)));
}

function variables(port: number, skipsLoopback: boolean): Record<string, string> {
  const exempt = skipsLoopback ? "localhost,127.0.0.1,::1" : "";
  return {
    ...Object.fromEntries(PROXY_VARIABLES.map((name) => [name, `http://127.0.0.1:${port}`])),
    NO_PROXY: exempt,
    no_proxy: exempt,
    NODE_USE_ENV_PROXY: "1",
  };
}
