// Passes a request to the node that holds its run. Both ends prove themselves with the receiver's secret, which
// only a node that can read the database knows, so a user's key never travels between nodes.
import { createHmac, randomUUID, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import http, { type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import https from "node:https";
import { pipeline } from "node:stream/promises";
import type { FastifyReply } from "fastify";
import { LRUCache } from "lru-cache";
import type { Principal } from "../accounts/account.ts";
import type { Cluster, Peer } from "../cluster/nodes.ts";
import type { Dialects } from "../core/dialect.ts";
import { CaretgateError } from "../core/error.ts";
import { nodeOfCall } from "../core/ids.ts";
import type { ClientMessage } from "../core/transcript.ts";
import { urlWithoutKey } from "./api-request.ts";
import { CALLER_HEADERS } from "./http/caller.ts";

export const PEER_HEADER = "x-caretgate-peer";
const MAX_AGE_MS = 60_000;
const CONNECT_MS = 3000;
const LOOK_EVERY_MS = 2000;
/** Other nodes' signed claims that were already accepted, kept until they expire so that none can be replayed. */
const used = new LRUCache<string, true>({ max: 100_000, ttl: 2 * MAX_AGE_MS });
/** As Node's global agents, which `NODE_USE_ENV_PROXY` would send to a proxy. */
const POOLING = { keepAlive: true, timeout: 5000 };
const HTTP_AGENT = new http.Agent(POOLING);
const HTTPS_AGENT = new https.Agent(POOLING);
const RELAYED = /^(content-type|cache-control|retry-after|x-should-retry|x-accel-buffering|x-caretgate-(?!peer).*)$/;

/** Says whether another node has answered. If not, nothing has been sent, and the request is served here. */
export async function forwardToOwner(
  cluster: Cluster,
  dialects: Dialects,
  messages: readonly ClientMessage[],
  reply: FastifyReply,
  signal: AbortSignal,
): Promise<boolean> {
  const { request } = reply;
  const latest = messages.findLast(({ role }) => role === "tool" || role === "assistant");
  const holder = latest?.role === "tool" ? nodeOfCall(latest.callId) : undefined;
  const peer = holder && holder !== cluster.id && !request.headers[PEER_HEADER] && (await cluster.peer(holder));
  if (!peer) return false;

  // A node that has frozen keeps its connections open, and only its lock shows that it is gone.
  const gone = new AbortController();
  const look = async (): Promise<void> => ((await cluster.isAlive(holder)) ? undefined : gone.abort());
  const looking = setInterval(() => look().catch(() => {}), LOOK_EVERY_MS);
  return relay(peer, dialects, reply, AbortSignal.any([signal, gone.signal])).finally(() => clearInterval(looking));
}

async function relay(peer: Peer, dialects: Dialects, reply: FastifyReply, signal: AbortSignal): Promise<boolean> {
  const { request } = reply;
  const principal = [request.person.name, request.namedKey?.name ?? []].flat().join("/");
  const claim = [principal, request.id, Date.now(), randomUUID()].join(" ");
  const forwarded = [...CALLER_HEADERS, ...dialects.flatMap(({ headers = [] }) => headers)];
  const headers = {
    ...Object.fromEntries(forwarded.flatMap((name) => (request.headers[name] ? [[name, request.headers[name]]] : []))),
    "content-type": "application/json",
    [PEER_HEADER]: `${claim} ${sign(peer.secret, claim)}`,
  };
  const url = peer.url + urlWithoutKey(dialects, request.url);
  const response = await post(url, headers, JSON.stringify(request.body), signal).catch(() => undefined);
  if (!response || !isSigned(peer.secret, `answer ${claim}`, response.headers[PEER_HEADER])) {
    response?.destroy();
    request.log.warn({ url: peer.url }, "the node that holds this run did not take the request");
    return false;
  }

  const relayed = Object.entries(response.headers).filter(([name]) => RELAYED.test(name));
  reply.headers(Object.fromEntries(relayed)).hijack();
  reply.raw.writeHead(response.statusCode ?? 502, reply.getHeaders() as http.OutgoingHttpHeaders);
  // If either side breaks off, so does the other, and the client sees a cut response.
  await pipeline(response, reply.raw).catch(() => {});
  return true;
}

/** Gives the principal whom another node speaks for, and signs the reply. Throws if the sender is no node. */
export function acceptPeer(cluster: Cluster | undefined, reply: FastifyReply): Principal {
  const claim = claimOf(reply.request.headers);
  const [principal = "", , sentAt, nonce = ""] = claim;
  const signature = claim.pop();
  const isFresh = Math.abs(Date.now() - Number(sentAt)) < MAX_AGE_MS && !used.has(nonce);
  if (!cluster || !isFresh || !isSigned(cluster.secret, claim.join(" "), signature)) {
    throw new CaretgateError("unauthenticated", "The sender is not a node of this gateway.");
  }
  used.set(nonce, true);
  reply.header(PEER_HEADER, sign(cluster.secret, `answer ${claim.join(" ")}`));
  const [owner = "", keyName] = principal.split("/");
  return { owner, keyName };
}

/**
 * The id of a request that another node forwarded. It is not verified here: routes that store an id refuse a forgery.
 */
export function peerRequestId(headers: IncomingHttpHeaders): string | undefined {
  return claimOf(headers)[1];
}

function claimOf(headers: IncomingHttpHeaders): string[] {
  return String(headers[PEER_HEADER] ?? "").split(" ");
}

async function post(
  url: string,
  headers: http.OutgoingHttpHeaders,
  body: string,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const [client, agent] = url.startsWith("https:") ? [https, HTTPS_AGENT] : [http, HTTP_AGENT];
  const request = client.request(url, { method: "POST", headers, signal, agent });
  const connecting = setTimeout(() => request.socket?.connecting && request.destroy(), CONNECT_MS);
  request.on("error", () => {}).end(body);
  const [response] = await once(request, "response").finally(() => clearTimeout(connecting));
  return response;
}

function sign(secret: string, text: string): string {
  return createHmac("sha256", secret).update(text).digest("base64url");
}

function isSigned(secret: string, text: string, signature: unknown): boolean {
  const [expected, given] = [Buffer.from(sign(secret, text)), Buffer.from(String(signature))];
  return given.length === expected.length && timingSafeEqual(given, expected);
}
