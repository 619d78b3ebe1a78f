import { type ClientHttp2Stream, constants, type Http2Session, type SecureClientSessionOptions } from "node:http2";
import { Http2SessionManager } from "@connectrpc/connect-node";
import type { Http2Route } from "../../core/proxy/http2.ts";
import { enveloped } from "./envelopes.ts";
import { connectionFault } from "./failure.ts";
import { encode, type Link, type Listener, readReply, STREAM_HEADERS, type Transport } from "./link.ts";

/** Also bounds how many runs one broken connection takes with it. */
const MAX_STREAMS = 100;
/** A connection that has been quiet for this long is checked before it is trusted with a run. */
const PINGS = { pingIntervalMs: 20_000, pingTimeoutMs: 10_000 };
/** In megabytes. At Node's default of 10, one large history on its way up would get other runs refused. */
const SESSION_OPTIONS = { maxSessionMemory: 1024 };
/** How long the server has to close a stream that we are done with. */
const LINGER_MS = 1000;
/** Both ends hold resets against a connection. After this many it takes no new runs. */
const MAX_RESETS = 50;
/**
 * A server on nghttp2 drops a connection after a thousand frames for streams that it has ended, in quick succession.
 * The end of our side of a run can be such a frame, so no connection carries that many runs.
 */
const MAX_RUNS = 900;
const CANCEL = encode({ case: "action", value: { action: { case: "cancel", value: { reason: "Cancelled." } } } });

interface Lane {
  readonly manager: Http2SessionManager;
  streams: number;
  resets: number;
  runs: number;
}

function isWorn({ resets, runs }: Lane): boolean {
  return resets >= MAX_RESETS || runs >= MAX_RUNS;
}

/** Runs share a connection. Past the server's limit a stream would queue behind parked ones, so another is opened. */
export class Http2Transport implements Transport {
  readonly #url: URL;
  readonly #options: SecureClientSessionOptions;
  readonly #lanes = new Set<Lane>();
  readonly #greetings = new WeakMap<Http2Session, Promise<unknown>>();
  #limit = MAX_STREAMS;
  #closed = false;

  constructor(agentUrl: string, route: Http2Route) {
    this.#url = new URL(`${agentUrl}/agent.v1.AgentService/Run`);
    this.#options = { ...SESSION_OPTIONS, ...route(this.#url) };
  }

  warm(): Promise<unknown> {
    return this.#freeLane().manager.connect();
  }

  async open(headers: Readonly<Record<string, string>>, listener: Listener): Promise<Link> {
    if (this.#closed) throw connectionFault("the backend is closed", true);
    const lane = this.#freeLane();
    const place = ++lane.streams;
    lane.runs++;
    const stream = await lane.manager
      .request("POST", this.#url.pathname, { ...headers, ...STREAM_HEADERS, te: "trailers" }, {})
      .catch((caught: unknown) => {
        this.#leave(lane);
        throw connectionFault(caught, true);
      });
    stream.once("close", () => this.#leave(lane));
    const link = new Http2Link(stream, lane, listener);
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
    const free = [...this.#lanes].find((lane) => lane.streams < this.#limit && !isWorn(lane));
    if (free) return free;
    const manager = new Http2SessionManager(this.#url, PINGS, this.#options);
    const lane = { manager, streams: 0, resets: 0, runs: 0 };
    this.#lanes.add(lane);
    return lane;
  }

  #leave(lane: Lane): void {
    if (--lane.streams > 0 || !isWorn(lane)) return;
    this.#lanes.delete(lane);
    lane.manager.abort();
  }

  /** Resolves once the server's settings are known: it sends them before it acknowledges ours. */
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
  readonly #lane: Lane;
  readonly #listener: Listener;
  readonly #unsent: Uint8Array[] = [];
  #adopted = false;
  #written = false;
  #ending: { readonly error: unknown } | undefined;

  constructor(stream: ClientHttp2Stream, lane: Lane, listener: Listener) {
    this.#stream = stream;
    this.#lane = lane;
    this.#listener = listener;
    const broken = (cause: unknown): void => {
      const refused = stream.rstCode === constants.NGHTTP2_REFUSED_STREAM;
      // A connection that refuses one stream is likely to refuse the next try too.
      if (refused) lane.resets = MAX_RESETS;
      this.#end(connectionFault(cause, refused || !this.#written));
    };
    stream.on("error", broken).on("close", () => this.#ending ?? broken("the stream was closed"));
    stream.once("response", (headers) => {
      stream.on("data", () => lane.manager.notifyResponseByteRead(stream));
      readReply(headers[":status"] ?? 0, headers, stream, {
        message: (message) => listener.message(message),
        end: (error) => this.#end(error),
      });
    });
  }

  /** Commits the run to this stream, and reports an ending that was held back while it could still be retried. */
  adopt(): this {
    this.#adopted = true;
    if (this.#ending) this.#listener.end(this.#ending.error);
    return this;
  }

  /** The messages of one tick leave in one write. */
  send(message: Uint8Array): void {
    if (!this.#stream.writable) return;
    this.#written = true;
    if (this.#unsent.push(message) === 1) process.nextTick(() => this.#flush());
  }

  /**
   * Asks the server to stop, and resets the stream only if it does not. Node's nghttp2 counts each frame that arrives
   * for a reset stream against the server, and after about a thousand it silently gives up the whole connection.
   */
  close(): void {
    const stream = this.#stream;
    if (stream.destroyed) return;
    if (this.#written && !this.#ending) this.send(CANCEL);
    this.#flush();
    this.#ending ??= { error: undefined };
    const reset = (): void => {
      this.#lane.resets++;
      stream.close(constants.NGHTTP2_CANCEL);
      stream.destroy();
    };
    const timer = setTimeout(reset, this.#written ? LINGER_MS : 0).unref();
    stream.once("close", () => clearTimeout(timer));
    stream.removeAllListeners("response").removeAllListeners("data").resume().end();
  }

  #flush(): void {
    const messages = this.#unsent.splice(0);
    if (messages.length > 0 && this.#stream.writable) this.#stream.write(enveloped(messages));
  }

  #end(error: unknown): void {
    if (this.#ending) return;
    this.#ending = { error };
    if (this.#adopted) this.#listener.end(error);
  }
}
