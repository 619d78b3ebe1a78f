/**
 * HTTP/2 through a proxy. `http2.connect` needs its socket at once, before a tunnel can be open, and a stream in memory
 * loses the end of replies. So it gets a connection to a relay on loopback, which is joined to the tunnel later.
 */
import { once } from "node:events";
import type { SecureClientSessionOptions } from "node:http2";
import net, { type AddressInfo, type Socket } from "node:net";
import tls from "node:tls";
import { openTunnel, serverName, splice } from "./tunnel.ts";
import { hasProxy, hostOf, proxyFor } from "./variables.ts";

/** Gives the options of `http2.connect` for an origin: none if it is reached directly. */
export type Http2Route = (url: URL) => SecureClientSessionOptions;

const LOOPBACK = "127.0.0.1";
/** Our connections that the relay has yet to accept, each with what to do with the accepted end. */
const expected = new Map<Socket, (accepted: Socket) => void>();
let relayPort: Promise<number> | undefined;

export async function http2Route(): Promise<Http2Route> {
  if (!hasProxy()) return () => ({});
  relayPort ??= startRelay();
  const port = await relayPort;
  return (url) => {
    const proxy = proxyFor(url);
    if (!proxy) return {};
    const createConnection = (): Socket => {
      const socket = net.connect({ host: LOOPBACK, port, noDelay: true });
      const connection =
        url.protocol === "https:"
          ? tls.connect({ socket, host: hostOf(url), servername: serverName(url), ALPNProtocols: ["h2"] })
          : socket;
      socket.once("close", () => expected.delete(socket));
      expected.set(socket, (accepted) => {
        openTunnel(proxy, url).then(
          (tunnel) => splice(accepted, tunnel.unref()),
          (error: Error) => {
            connection.destroy(error);
            accepted.destroy();
          },
        );
      });
      return connection;
    };
    return { createConnection };
  };
}

/** The relay serves only this process's connections, and never keeps the process alive. */
async function startRelay(): Promise<number> {
  const relay = net.createServer({ noDelay: true }, (accepted) => {
    accepted.unref().on("error", () => {});
    const { remoteAddress, remotePort } = accepted;
    const ours = remoteAddress === LOOPBACK && [...expected].find(([{ localPort }]) => localPort === remotePort);
    if (!ours) return void accepted.destroy();
    const [socket, join] = ours;
    expected.delete(socket);
    join(accepted);
  });
  await once(relay.listen({ host: LOOPBACK, port: 0, exclusive: true }).unref(), "listening");
  return (relay.address() as AddressInfo).port;
}
