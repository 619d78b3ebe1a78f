import { randomUUID } from "node:crypto";
import http from "node:http";
import https from "node:https";
import { create, toBinary } from "@bufbuild/protobuf";
import { type Client, Code, ConnectError, createClient } from "@connectrpc/connect";
import { encodeEnvelope } from "@connectrpc/connect/protocol";
import { createConnectTransport } from "@connectrpc/connect-node";
import { agentFor } from "../../core/proxy/http1.ts";
import { BidiRequestIdSchema, BidiService } from "../../wire/gen/aiserver/v1/bidi_pb.ts";
import { type Account, REQUEST_MS } from "./account.ts";
import { connectFault, connectionFault, Fault } from "./failure.ts";
import { type Link, type Listener, readReply, STREAM_HEADERS, type Transport } from "./link.ts";

/** An idle socket is dropped before a proxy is likely to drop it without a word. */
const IDLE_MS = 20_000;
const APPENDS_AT_ONCE = 8;

/** A run as one long reply, with a request of its own for each client message. */
export class Http1Transport implements Transport {
  readonly #url: string;
  readonly #account: Account;
  readonly #http: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #bidi: Client<typeof BidiService>;

  constructor(agentUrl: string, account: Account) {
    this.#url = `${agentUrl}/agent.v1.AgentService/RunSSE`;
    this.#account = account;
    this.#http = agentUrl.startsWith("https:") ? https : http;
    this.#agent = agentFor(new URL(agentUrl), { keepAlive: true, timeout: IDLE_MS });
    const nodeOptions = { agent: this.#agent };
    this.#bidi = createClient(
      BidiService,
      createConnectTransport({ baseUrl: agentUrl, httpVersion: "1.1", nodeOptions }),
    );
  }

  /** Does nothing: each request opens its own socket, and idle ones are soon dropped. */
  async warm(): Promise<void> {}

  async open(given: Readonly<Record<string, string>>, listener: Listener): Promise<Link> {
    const requestId = create(BidiRequestIdSchema, { requestId: given["x-request-id"] ?? randomUUID() });
    const headers = { ...given, "x-cursor-streaming": "true" };
    const request = this.#http.request(this.#url, {
      method: "POST",
      agent: this.#agent,
      headers: { ...headers, ...STREAM_HEADERS },
    });
    const queues: Promise<void>[] = [];
    let appended = 0;
    let closed = false;
    let finished = false;

    request.on("response", (response) => {
      response.on("error", (error) => listener.end(connectionFault(error, false)));
      readReply(response.statusCode ?? 0, response.headers, response, {
        message: (message) => listener.message(message),
        end: (error) => {
          finished ||= error === undefined;
          listener.end(error);
        },
      });
    });
    // Without a socket to read the reply from, no message may be sent.
    await new Promise<void>((resolve, reject) => {
      request.on("error", (error) => (appended === 0 ? reject(connectionFault(error, true)) : undefined));
      request.end(encodeEnvelope(0, toBinary(BidiRequestIdSchema, requestId)), resolve);
    });
    request.on("error", (error) => listener.end(connectionFault(error, false)));

    const append = async (message: Uint8Array, number: number): Promise<void> => {
      const body = { requestId, appendSeqno: BigInt(number), data: Buffer.from(message).toString("hex") };
      await this.#account.withToken(async (token) => {
        const options = { headers: { ...headers, authorization: `Bearer ${token}` }, timeoutMs: REQUEST_MS };
        const post = async (): Promise<unknown> => closed || this.#bidi.bidiAppend(body, options);
        // A kept socket may have been closed under us. The number lets the server tell a repeat from a new message.
        await post()
          .catch((caught: unknown) =>
            ConnectError.from(caught).code === Code.Aborted ? post() : Promise.reject(caught),
          )
          .catch((caught: unknown) => Promise.reject(connectFault(caught)));
      });
    };
    return {
      send(message) {
        const number = appended++;
        const queue = number % APPENDS_AT_ONCE;
        // Until the run request has arrived, nothing else is sent.
        queues[queue] = Promise.resolve(queues[queue] ?? queues[0])
          .then(() => append(message, number))
          .catch((caught: unknown) =>
            listener.end(caught instanceof Fault && number > 0 ? new Fault(caught.failure, false) : caught),
          );
      },
      close() {
        closed = true;
        // A reply that has ended properly leaves its socket for the next request.
        if (finished) request.once("timeout", () => request.destroy());
        else request.destroy();
      },
    };
  }

  close(): void {
    this.#agent.destroy();
  }
}
