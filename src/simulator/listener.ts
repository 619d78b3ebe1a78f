import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import net from "node:net";

export type Request = http.IncomingMessage | http2.Http2ServerRequest;
export type Response = http.ServerResponse | http2.Http2ServerResponse;

const HTTP2_PREFACE = "PRI";

/** One loopback port that speaks both HTTP/1.1 and cleartext HTTP/2. */
export class Listener {
  readonly #server: net.Server;
  readonly #sockets = new Set<net.Socket>();
  #keepsProcessAlive = true;

  constructor(serve: (request: Request, response: Response) => Promise<void>, allowsHttp2: boolean) {
    // A reply that cannot be written, as when the client has gone, ends only its own stream.
    const handle = (request: Request, response: Response): void => {
      serve(request, response).catch(() => response.destroy());
    };
    const plain = http.createServer({ keepAliveTimeout: 0 }, handle);
    // One client holds all its runs on one connection, and may cancel them in bulk. The defaults take that for an attack.
    const multiplexed = http2.createServer(
      { maxSessionMemory: 1024, streamResetBurst: 1e6, streamResetRate: 1e6 },
      handle,
    );
    this.#server = net.createServer({ noDelay: true }, (socket) => {
      this.#sockets.add(socket);
      if (!this.#keepsProcessAlive) socket.unref();
      socket.on("close", () => this.#sockets.delete(socket));
      socket.on("error", () => socket.destroy());
      socket.on("readable", function sniff() {
        const start: Buffer | null = socket.read(HTTP2_PREFACE.length);
        if (!start) return;
        socket.off("readable", sniff).unshift(start);
        if (start.toString() !== HTTP2_PREFACE) plain.emit("connection", socket);
        else if (allowsHttp2) multiplexed.emit("connection", socket);
        else socket.destroy();
      });
    });
  }

  /** Resolves with the port that it took. */
  async listen(port: number): Promise<number> {
    await once(this.#server.listen({ port, host: "127.0.0.1", backlog: 4096 }), "listening");
    return (this.#server.address() as net.AddressInfo).port;
  }

  unref(): void {
    this.#keepsProcessAlive = false;
    for (const handle of [this.#server, ...this.#sockets]) handle.unref();
  }

  dropConnections(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  close(): Promise<void> {
    const closed = new Promise<void>((resolve) => this.#server.close(() => resolve()));
    this.dropConnections();
    return closed;
  }
}

export function respond(response: Response, status: number, contentType: string, body: string): void {
  response.statusCode = status;
  response.setHeader("content-type", contentType);
  response.end(body);
}

/** Breaks off a response, after what has been written so far has left. */
export async function breakOff(response: Response): Promise<void> {
  const stream: NodeJS.WritableStream = response;
  if (response.headersSent) await new Promise((resolve) => stream.write("", resolve));
  response.destroy(new Error("Reset by the script."));
}
