import { type ClientHttp2Stream, constants, type Http2Session } from "node:http2";
import { encodeEnvelope } from "@connectrpc/connect/protocol";
import { Http2SessionManager } from "@connectrpc/connect-node";
import { connectionFault } from "./failure.ts";
import { type Link, type Listener, readReply, STREAM_HEADERS, type Transport } from "./link.ts";

/** Also bounds how many runs one broken connection takes with it. */
const MAX_STREAMS = 100;
/** A connection that has been quiet for this long is checked before it is trusted with a run. */
const PINGS = { pingIntervalMs: 20_000, pingTimeoutMs: 10_000 };
/** In megabytes. At Node's default of 10, one large history on its way up would get other runs refused. */
const SESSION_OPTIONS = { maxSessionMemory: 1024 };
const LINGER_MS = 5000;

interface Lane {
  readonly manager: Http2SessionManager;
  streams: number;
}

/** Runs share a connection. Past the server's limit a stream would queue behind parked ones, so another is opened. */
export class Http2Transport implements Transport {
  readonly #url: URL;
  readonly #lanes: Lane[] = [];
  readonly #greetings = new WeakMap<Http2Session, Promise<unknown>>();
  #limit = MAX_STREAMS;
  #closed = false;

  constructor(agentUrl: string) {
    this.#url = new URL(`${agentUrl}/agent.v1.AgentService/Run`);
  }

  warm(): Promise<unknown> {
    return this.#freeLane().manager.connect();
  }

  async open(headers: Readonly<Record<string, string>>, listener: Listener): Promise<Link> {
    if (this.#closed) throw connectionFault("the backend is closed", true);
    const lane = this.#freeLane();
    const place = ++lane.streams;
    const stream = await lane.manager
      .request("POST", this.#url.pathname, { ...headers, ...STREAM_HEADERS, te: "trailers" }, {})
      .catch((caught: unknown) => {
        lane.streams--;
        throw connectionFault(caught, true);
      });
    stream.once("close", () => lane.streams--);
    const link = new Http2Link(stream, lane.manager, listener);
    const { session } = stream;
    if (session?.pendingSettingsAck) await this.#greeting(session);
    if (session && !session.destroyed) {
      this.#limit = Math.max(1, Math.min(MAX_STREAMS, session.remoteSettings.maxConcurrentStreams ?? MAX_STREAMS));
    }
    if (place <= this.#limit) return link.adopt();
    link.close();
    return this.open(headers, listener);
  }

  close(): void {
    this.#closed = true;
    for (const { manager } of this.#lanes) manager.abort();
  }

  #freeLane(): Lane {
    const free = this.#lanes.find(({ streams }) => streams < this.#limit);
    if (free) return free;
    const lane = { manager: new Http2SessionManager(this.#url, PINGS, SESSION_OPTIONS), streams: 0 };
    this.#lanes.push(lane);
    return lane;
  }

  /** The server sends its own settings before it acknowledges ours. */
  #greeting(session: Http2Session): Promise<unknown> {
    const greeting =
      this.#greetings.get(session) ??
      new Promise((resolve) => session.once("localSettings", resolve).once("close", resolve));
    this.#greetings.set(session, greeting);
    return greeting;
  }
}

class Http2Link implements Link {
  readonly #stream: ClientHttp2Stream;
  readonly #listener: Listener;
  #adopted = false;
  #written = false;
  #ending: { readonly error: unknown } | undefined;

  constructor(stream: ClientHttp2Stream, manager: Http2SessionManager, listener: Listener) {
    this.#stream = stream;
    this.#listener = listener;
    const broken = (cause: unknown): void =>
      this.#end(connectionFault(cause, !this.#written || stream.rstCode === constants.NGHTTP2_REFUSED_STREAM));
    stream.on("error", broken).on("close", () => this.#ending ?? broken("the stream was closed"));
    stream.once("response", (headers) => {
      stream.on("data", () => manager.notifyResponseByteRead(stream));
      readReply(headers[":status"] ?? 0, headers, stream, {
        message: (message) => listener.message(message),
        end: (error) => this.#end(error),
      });
    });
  }

  /** Until now the stream might have been given up for one on another connection, so its end was not reported. */
  adopt(): this {
    this.#adopted = true;
    if (this.#ending) this.#listener.end(this.#ending.error);
    return this;
  }

  send(message: Uint8Array): void {
    const stream = this.#stream;
    if (!stream.writable) return;
    this.#written = true;
    if (!stream.writableCorked) {
      stream.cork();
      process.nextTick(() => stream.uncork());
    }
    stream.write(encodeEnvelope(0, message));
  }

  close(): void {
    const stream = this.#stream;
    const reset = (): void => {
      stream.close(constants.NGHTTP2_CANCEL);
      stream.destroy();
    };
    if (stream.destroyed) return;
    // Servers count resets against a connection, so a stream that ended properly is closed properly.
    if (this.#ending && this.#ending.error === undefined) stream.end().setTimeout(LINGER_MS, reset);
    else reset();
  }

  #end(error: unknown): void {
    if (this.#ending) return;
    this.#ending = { error };
    if (this.#adopted) this.#listener.end(error);
  }
}
