import { lookup } from "node:dns/promises";
import { once } from "node:events";
import http, { type IncomingMessage, type RequestOptions } from "node:http";
import https from "node:https";
import type { LookupFunction } from "node:net";
import ipaddr from "ipaddr.js";
import { CaretgateError } from "../../core/error.ts";
import { agentFor } from "../../core/proxy/http1.ts";
import { hostOf, proxyFor } from "../../core/proxy/variables.ts";
import { MAX_FILE_MIB, MAX_IMAGE_MIB } from "../../core/transcript.ts";

interface Download {
  readonly mediaType: string;
  readonly base64: string;
}

type Wanted = "image" | "file";

const MIB = 1024 * 1024;
const MAX_REQUEST_BYTES = 64 * MIB;
const MAX_LINKS = 100;
const MAX_REDIRECTS = 3;
const TIMEOUT_MS = 20_000;
const REMEDY = "(send it as a data URL, or set allowPrivateImages)";

/** Fetches the linked images and files of one request, each at most once. */
export class LinkFetcher {
  readonly #allowPrivate: boolean;
  readonly #signal: AbortSignal;
  readonly #fetched = new Map<string, Promise<Download>>();
  #bytes = 0;

  constructor(allowPrivate: boolean, signal: AbortSignal) {
    this.#allowPrivate = allowPrivate;
    this.#signal = signal;
  }

  /** A link counts against the request's limit on size each time that it is asked for. */
  async fetch(link: string, wanted: Wanted): Promise<Download> {
    this.#checkSize();
    const key = `${wanted} ${link}`;
    const fetching = this.#fetched.get(key) ?? this.#download(new URL(link), wanted);
    this.#fetched.set(key, fetching);
    const download = await fetching;
    this.#bytes += download.base64.length;
    this.#checkSize();
    return download;
  }

  #checkSize(): void {
    if (this.#bytes > MAX_REQUEST_BYTES) {
      throw new CaretgateError("too_large", `the request's links come to more than ${MAX_REQUEST_BYTES / MIB} MiB`);
    }
  }

  async #download(url: URL, wanted: Wanted): Promise<Download> {
    const signal = AbortSignal.any([this.#signal, AbortSignal.timeout(TIMEOUT_MS)]);
    const isImage = wanted === "image";
    let response: IncomingMessage | undefined;
    try {
      if (this.#fetched.size >= MAX_LINKS) throw new Error(`a request may have ${MAX_LINKS} links at most`);
      response = await this.#get(url, isImage ? "image/*" : "*/*", signal, MAX_REDIRECTS);
      if (response.statusCode !== 200) throw new Error(`the server answered ${response.statusCode}`);
      const mediaType =
        /^[\w.+/-]*(; ?charset="?[\w-]+"?)?/.exec(response.headers["content-type"]?.toLowerCase() ?? "")?.[0] ?? "";
      if (isImage && !mediaType.startsWith("image/")) throw new Error("the server did not send an image");
      return { mediaType, base64: (await read(response, isImage ? MAX_IMAGE_MIB : MAX_FILE_MIB)).toString("base64") };
    } catch (caught) {
      const why = signal.aborted
        ? `it took more than ${TIMEOUT_MS / 1000} s`
        : (caught as Error).message.replace(/\.$/, "");
      // The query is left out, since it often holds a signature.
      throw new CaretgateError("invalid_request", `${url.origin}${url.pathname} was not fetched: ${why}`);
    } finally {
      response?.destroy();
    }
  }

  async #get(url: URL, accept: string, signal: AbortSignal, redirectsLeft: number): Promise<IncomingMessage> {
    const options = { ...(await this.#route(url)), signal, headers: { accept } };
    const request = (url.protocol === "https:" ? https : http).get(url, options);
    // A later failure also ends the response's stream, and is reported from there.
    request.on("error", () => {});
    const [response] = (await once(request, "response")) as [IncomingMessage];
    const { statusCode = 0, headers } = response;
    if (statusCode < 300 || statusCode >= 400 || !headers.location) return response;
    response.destroy();
    if (redirectsLeft === 0) throw new Error("it redirects too often");
    return this.#get(new URL(headers.location, url), accept, signal, redirectsLeft - 1);
  }

  /** How to connect: to the very addresses that were checked, since a second look-up could answer differently. */
  async #route(url: URL): Promise<RequestOptions & { autoSelectFamily?: boolean }> {
    const proxied = proxyFor(url) !== undefined;
    if (proxied && this.#allowPrivate) return { agent: agentFor(url) };
    const addresses = await lookup(hostOf(url), { all: true }).catch((caught: unknown) => {
      if (!proxied) throw caught;
      throw new Error(`its name does not resolve here, so the proxy might find a private address ${REMEDY}`);
    });
    if (!this.#allowPrivate && !addresses.every(({ address }) => isPublicAddress(address))) {
      throw new Error(`its address is private ${REMEDY}`);
    }
    // A proxy is given one address, and not every proxy has IPv6.
    if (proxied)
      return { agent: agentFor(url, {}, (addresses.find(({ family }) => family === 4) ?? addresses[0])?.address) };
    const checked: LookupFunction = (_host, _options, done) => done(null, addresses);
    return { agent: false, lookup: checked, autoSelectFamily: true };
  }
}

async function read(response: AsyncIterable<Buffer>, maxMib: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response) {
    bytes += chunk.length;
    if (bytes > maxMib * MIB) throw new Error(`it is larger than ${maxMib} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export function isPublicAddress(address: string): boolean {
  return ipaddr.process(address).range() === "unicast";
}
