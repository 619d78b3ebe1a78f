import type { FastifyRequest } from "fastify";
import type { WebSocket } from "ws";
import type { Identity } from "../../accounts/team.ts";
import type { Dialect, Reply, SocketProtocol } from "../../core/dialect.ts";
import { CaretgateError } from "../../core/error.ts";
import { newRequestId } from "../../core/ids.ts";
import { parseJson } from "../../core/input/json.ts";
import { NO_USAGE } from "../../core/usage.ts";
import { apiRequestOf, pathOf } from "../api-request.ts";
import type { HoldBody } from "../http/bodies.ts";
import { errorResponse, reportError } from "../http/errors.ts";
import { backlog, SocketStream, sendLines } from "../http/socket-stream.ts";
import type { ServerOptions } from "../options.ts";
import { recordRefusal } from "../refusals.ts";
import { stream } from "./generate.ts";

/** What every request must pass, applied to each message. */
export interface MessageChecks {
  readonly maxBytes: number;
  /** Rejects if the node takes no requests now, or the connection's key no longer works. */
  identify(request: FastifyRequest): Promise<Identity>;
  readonly hold: HoldBody;
}

interface Link {
  readonly dialect: Dialect;
  readonly protocol: SocketProtocol;
  /** The request that opened the connection. */
  readonly request: FastifyRequest;
  readonly socket: WebSocket;
}

const MAX_UNANSWERED = 64;
/** Keeps proxies from dropping an idle connection, and shows when its client is gone. */
const PING_MS = 30_000;
const CLOSE = { normal: 1000, refused: 1008, tryAgain: 1013 } as const;
const EMPTY_REPLY: Reply = {
  reasoning: "",
  text: "",
  searches: [],
  calls: [],
  finish: { reason: "done" },
  usage: NO_USAGE,
};

/** One WebSocket. Each message is a request of its own, and they are answered one at a time, in order. */
export class Connection {
  readonly #options: ServerOptions;
  readonly #checks: MessageChecks;
  readonly #link: Link;
  readonly #closed = new AbortController();
  #queue: Promise<void> = Promise.resolve();
  #unanswered = 0;

  constructor(options: ServerOptions, checks: MessageChecks, link: Link) {
    this.#options = options;
    this.#checks = checks;
    this.#link = link;
  }

  serve(): void {
    const { socket, protocol, request } = this.#link;
    const pinging = setInterval(() => socket.ping(), PING_MS);
    const expiry = setTimeout(() => {
      this.#enqueue(() => {
        sendLines(socket, protocol.expired());
        this.#close(CLOSE.normal);
      });
    }, protocol.lifetimeMs);
    socket.on("message", (data: Buffer) => this.#accept(data));
    // The library closes the connection itself, with a code that says why.
    socket.on("error", ({ message }) => {
      request.log.warn("a WebSocket failed: %s", message);
      this.#closed.abort();
    });
    socket.once("close", () => {
      clearInterval(pinging);
      clearTimeout(expiry);
      this.#closed.abort();
      this.#enqueue(() => protocol.close());
    });
  }

  /** Messages are read as they come, since a paused connection would not show that its client has left. */
  #accept(data: Buffer): void {
    if (this.#closed.signal.aborted) return;
    try {
      if (++this.#unanswered > MAX_UNANSWERED) {
        throw new CaretgateError("rate_limited", `Over ${MAX_UNANSWERED} requests are waiting on this connection.`);
      }
      const release = this.#checks.hold(data.length);
      this.#enqueue(async () => {
        if (!this.#closed.signal.aborted) await this.#options.traffic.track(this.#answer(data));
        release();
        await backlog(this.#link.socket);
        this.#unanswered--;
      });
    } catch (caught) {
      // An error out of turn would be taken for that of the response under way, so that one ends too.
      this.#refuse(this.#link.request, caught);
      this.#close(CLOSE.tryAgain);
    }
  }

  #enqueue(work: () => void | Promise<void>): void {
    this.#queue = this.#queue.then(work);
  }

  async #answer(data: Buffer): Promise<void> {
    const { request: opening, socket, protocol } = this.#link;
    const { signal } = this.#closed;
    const started = performance.now();
    const id = newRequestId();
    const log = this.#options.log.child({ reqId: id });
    const request: FastifyRequest = Object.assign(Object.create(opening), { id, log });
    let way: string | undefined;
    let status = 200;
    try {
      Object.assign(request, await this.#checks.identify(opening));
      request.body = parseJson(data.toString());
      const asked = await protocol.receive(apiRequestOf(this.#options, request));
      if (typeof asked === "string") return sendLines(socket, asked);
      const { prompt, encoder } = asked;
      if (prompt) {
        const events = new SocketStream(socket, encoder, this.#options.streamTiming);
        const onContinuation = (continuation: { way: string }): void => {
          way = continuation.way;
        };
        await stream(this.#options, { prompt, encoder }, request, events, { signal, onContinuation });
      } else {
        await this.#options.team.admit(request);
        sendLines(socket, encoder.open() + (await encoder.finish(EMPTY_REPLY)));
      }
    } catch (caught) {
      if (signal.aborted) return log.info("the client left");
      await recordRefusal(this.#options, request, CaretgateError.from(caught), "model");
      status = this.#refuse(request, caught);
      // A new connection meets the same checks, and may reach another node.
      if (status === 401) this.#close(CLOSE.refused);
      else if (this.#options.traffic.isDraining) this.#close(CLOSE.tryAgain);
    }
    const details = {
      user: request.person.name,
      keyName: request.namedKey?.name,
      way,
      ms: Math.round(performance.now() - started),
    };
    log.info(details, "WS %s %d", pathOf(opening.url), status);
  }

  /** Sends an error, and gives its status. */
  #refuse(request: FastifyRequest, caught: unknown): number {
    const { socket, protocol, dialect } = this.#link;
    const error = reportError(request, caught);
    const { status, headers } = errorResponse(request, dialect, error);
    sendLines(socket, protocol.error({ error, status, headers }));
    return status;
  }

  #close(code: number): void {
    this.#closed.abort();
    this.#link.socket.close(code);
  }
}
