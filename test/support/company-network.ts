// A company's network, on loopback: a private certificate authority, and a proxy that needs a password.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { join } from "node:path";
import tls from "node:tls";
import { onTestFinished } from "vitest";
import { scratchDir } from "./command.ts";

/** Needs percent-encoding, and is told from any other text by `SECRET`. */
export const PASSWORD = "hunter2@/#%:";
const CREDENTIALS = Buffer.from(`alice:${PASSWORD}`).toString("base64");
export const SECRET = new RegExp(`hunter2|${CREDENTIALS.slice(0, 16)}`);

/** A certificate that is its own authority. `file` is for `NODE_EXTRA_CA_CERTS`. */
export function certificate(names: string) {
  const [file, keyFile] = ["cert.pem", "key.pem"].map((name) => join(scratchDir(), name));
  const kind = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split(" ");
  const subject = ["-subj", `/CN=${names.length}`, "-addext", `subjectAltName=${names}`];
  execFileSync("openssl", [...kind, ...subject, "-out", file, "-keyout", keyFile], { stdio: "pipe" });
  return { file, cert: readFileSync(file), key: readFileSync(keyFile) };
}

/** Listens on loopback until the end of the test. */
export async function listen(server: net.Server) {
  const sockets = new Set<net.Socket>();
  server.on("connection", (socket) => sockets.add(socket.on("error", () => {})));
  const drop = () => {
    for (const socket of sockets) socket.destroy();
  };
  const close = () => {
    server.close();
    drop();
  };
  onTestFinished(close);
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { port: (server.address() as net.AddressInfo).port, drop, close };
}

function link(one: net.Socket, other: net.Socket) {
  one.on("error", () => other.destroy()).pipe(other);
  other.on("error", () => one.destroy()).pipe(one);
}

/** Puts TLS in front of a port. `clientPorts` has the source port of each connection. */
export async function tlsFront(port: number, { cert, key }) {
  const clientPorts: number[] = [];
  const server = tls.createServer({ cert, key, ALPNProtocols: ["h2", "http/1.1"] }, (socket) =>
    link(socket, net.connect(port, "127.0.0.1")),
  );
  server.on("connection", (socket) => clientPorts.push(socket.remotePort));
  return { ...(await listen(server)), clientPorts };
}

/** A proxy that finds every name on loopback, and reaches only the ports that it is given. With `identity` it is https. */
export async function startProxy(ports: number[], identity?) {
  const state = {
    /** The target of every request, allowed or not. */
    asked: [] as string[],
    /** The source port of each of its own connections. */
    sourcePorts: [] as number[],
    /** Gives a status with which to refuse a target. */
    refuse: (_target: string): number | undefined => undefined,
  };
  const refusal = ({ url, headers }: http.IncomingMessage, port: number) => {
    state.asked.push(url);
    if (headers["proxy-authorization"] !== `Basic ${CREDENTIALS}`) return 407;
    return ports.includes(port) ? state.refuse(url) : 403;
  };
  const server = (identity ? https : http).createServer(identity ?? {}, (request, response) => {
    const { port, pathname } = new URL(request.url);
    const status = refusal(request, Number(port));
    if (status) response.writeHead(status).end();
    else http.get({ host: "127.0.0.1", port, path: pathname }, (reply) => reply.pipe(response));
  });
  server.on("connect", (request, client) => {
    const port = Number(request.url.split(":").at(-1));
    const status = refusal(request, port);
    if (status) return client.end(`HTTP/1.1 ${status} No\r\ncontent-length: 0\r\n\r\n`);
    const onward = net.connect(port, "127.0.0.1", () => {
      state.sourcePorts.push(onward.localPort);
      client.write("HTTP/1.1 200 OK\r\n\r\n");
    });
    link(client, onward);
  });
  const listening = await listen(server);
  const origin = `${identity ? "https" : "http"}://127.0.0.1:${listening.port}`;
  const url = origin.replace("//", `//alice:${encodeURIComponent(PASSWORD)}@`);
  return Object.assign(state, listening, { origin, url });
}
