import { z } from "zod";
import { CaretgateError } from "../../core/error.ts";
import { fetchByProxy } from "../../core/proxy/http1.ts";
import { cursorError } from "../cursor/errors.ts";
import { trustedAddress } from "./address.ts";
import { connectionFault, Fault, garbageFault, httpFault, isStaleToken } from "./failure.ts";

const BACKEND_URL = "https://api2.cursor.sh";
const PUBLIC_API_URL = "https://api.cursor.com";
export const REQUEST_MS = 30_000;
/** A token is replaced this long before it expires, or halfway through its life if that is later. */
const RENEWAL_MARGIN_MS = 5 * 60_000;

const Tokens = z.object({ accessToken: z.string().regex(/^[!-~]+$/) });
const Claims = z.object({ exp: z.number() });

/** The user's API key, and the access token that it is exchanged for. */
export class Account {
  /** Who we are and which team pays, on every request. */
  readonly identity: Readonly<Record<string, string>>;
  readonly #apiKey: string;
  readonly #override = process.env.CURSOR_BACKEND_URL || undefined;
  readonly #closing = new AbortController();
  #token: string | undefined;
  #renewAt = 0;
  #exchange: Promise<string> | undefined;

  constructor(apiKey: string, version: string, teamId: number | undefined) {
    this.#apiKey = apiKey;
    this.identity = {
      "user-agent": `caretgate/${version}`,
      "x-cursor-client-type": "caretgate",
      "x-cursor-client-version": `caretgate-${version}`,
      "x-ghost-mode": "true",
      ...(teamId !== undefined && { "x-cursor-team-id": String(teamId) }),
    };
  }

  get backendUrl(): string {
    return this.#address(BACKEND_URL);
  }

  get closing(): AbortSignal {
    return this.#closing.signal;
  }

  /** Does some work with a token, and once more with a new one if Cursor turns the request away for its token. */
  async withToken<T>(work: (token: string) => Promise<T>): Promise<T> {
    const token = await this.#currentToken();
    try {
      return await work(token);
    } catch (caught) {
      if (!(caught instanceof Fault && isStaleToken(caught))) throw caught;
      if (this.#token === token) this.#renewAt = 0;
      if (!caught.unsent) throw caught;
      return work(await this.#currentToken());
    }
  }

  /** Reads from Cursor's public API, which takes the key itself. */
  get<T>(path: string, schema: z.ZodType<T>): Promise<T> {
    return this.#fetch(`${this.#address(PUBLIC_API_URL)}${path}`, schema);
  }

  /** Turns anything caught into an error that quotes neither the key nor the token. */
  explain(caught: unknown): CaretgateError {
    if (!(caught instanceof Fault)) return CaretgateError.from(caught);
    const { failure } = caught;
    const message = this.#token ? failure.message.replaceAll(this.#token, "[token]") : failure.message;
    return cursorError({ ...failure, message }, this.#apiKey);
  }

  close(): void {
    this.#closing.abort();
  }

  #address(usual: string): string {
    return trustedAddress(this.#override ?? usual, "CURSOR_BACKEND_URL");
  }

  #currentToken(): string | Promise<string> {
    if (this.#token !== undefined && Date.now() < this.#renewAt) return this.#token;
    this.#exchange ??= this.#exchangeKey().finally(() => {
      this.#exchange = undefined;
    });
    return this.#exchange;
  }

  async #exchangeKey(): Promise<string> {
    try {
      const { accessToken } = await this.#fetch(`${this.backendUrl}/auth/exchange_user_api_key`, Tokens, "{}");
      const life = expiryOf(accessToken) - Date.now();
      this.#token = accessToken;
      // A new token that seems to have expired says only that our clock is wrong.
      this.#renewAt = life > 0 ? Date.now() + Math.max(life - RENEWAL_MARGIN_MS, life / 2) : Number.POSITIVE_INFINITY;
      return accessToken;
    } catch (caught) {
      // An early renewal that fails must not end runs whose token is still good.
      if (this.#token !== undefined && this.#renewAt > 0 && Date.now() < expiryOf(this.#token)) return this.#token;
      throw caught;
    }
  }

  async #fetch<T>(url: string, schema: z.ZodType<T>, body?: string): Promise<T> {
    if (!/^[!-~]+$/.test(this.#apiKey)) {
      throw new Fault({ message: "it is empty, or has characters that no key has", kind: "unauthenticated" }, true);
    }
    const broken = (caught: unknown): never => {
      throw connectionFault(caught, true);
    };
    const response = await fetchByProxy(url, {
      method: body === undefined ? "GET" : "POST",
      headers: { ...this.identity, authorization: `Bearer ${this.#apiKey}`, "content-type": "application/json" },
      body,
      redirect: "manual",
      signal: AbortSignal.any([this.closing, AbortSignal.timeout(REQUEST_MS)]),
    }).catch(broken);
    const text = await response.text().catch(broken);
    if (!response.ok) throw httpFault(response.status, response.headers.get("retry-after"), text);
    try {
      return schema.parse(JSON.parse(text));
    } catch {
      throw garbageFault(`a reply to ${new URL(url).pathname}`);
    }
  }
}

/** A token need not be a JWT. One that does not say when it expires is used until it is refused. */
function expiryOf(token: string): number {
  try {
    return Claims.parse(JSON.parse(Buffer.from(token.split(".")[1] ?? "", "base64url").toString())).exp * 1000;
  } catch {
    return Number.POSITIVE_INFINITY;
  }
}
