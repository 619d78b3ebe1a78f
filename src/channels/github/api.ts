// GitHub's REST API, with a token or as an App.
import { LRUCache } from "lru-cache";
import { call, retryAfter, ServiceError } from "../http.ts";

export type Credentials = { readonly token: string } | { readonly appId: string; readonly privateKey: string };

interface Call {
  readonly body?: object;
  readonly signal?: AbortSignal;
}

/** An installation's token lasts an hour. */
const TOKEN_LIFE_MS = 50 * 60_000;
/** Statuses that say that the same request will never succeed. A 401 or 403 can be put right. */
const FINAL = [400, 404, 410, 422];

export class GithubApi {
  readonly #baseUrl: string;
  readonly #credentials: Credentials;
  readonly #tokens = new LRUCache<string, string>({ max: 1000, ttl: TOKEN_LIFE_MS });

  constructor(baseUrl: string, credentials: Credentials) {
    this.#baseUrl = baseUrl;
    this.#credentials = credentials;
  }

  /** A GET, or with a body a POST, to a path under a repository, which is named as `owner/name`. */
  async request<T>(repository: string, path: string, options: Call = {}): Promise<T> {
    const token = await this.#tokenFor(repository, options.signal);
    try {
      return await this.#send<T>(token, `/repos/${repository}${path}`, options);
    } catch (caught) {
      if (caught instanceof ServiceError && caught.reason === 401) this.#tokens.delete(repository);
      throw caught;
    }
  }

  async #tokenFor(repository: string, signal: AbortSignal | undefined): Promise<string> {
    if ("token" in this.#credentials) return this.#credentials.token;
    const known = this.#tokens.get(repository);
    if (known) return known;
    const { appId, privateKey } = this.#credentials;
    const { default: signAsApp } = await import("universal-github-app-jwt");
    const { token: jwt } = await signAsApp({ id: /^\d+$/.test(appId) ? Number(appId) : appId, privateKey });
    const { id } = await this.#send<{ id: number }>(jwt, `/repos/${repository}/installation`, { signal });
    const body = { repositories: [repository.split("/")[1]] };
    const path = `/app/installations/${id}/access_tokens`;
    const { token } = await this.#send<{ token: string }>(jwt, path, { body, signal });
    this.#tokens.set(repository, token);
    return token;
  }

  async #send<T>(token: string, path: string, { body, signal }: Call): Promise<T> {
    const response = await call("GitHub", this.#baseUrl + path, {
      method: body ? "POST" : "GET",
      headers: {
        accept: "application/vnd.github+json",
        authorization: `Bearer ${token}`,
        "content-type": "application/json",
        "user-agent": "caretgate",
        "x-github-api-version": "2022-11-28",
      },
      body: body && JSON.stringify(body),
      signal,
    });
    if (response.ok) return (await response.json()) as T;
    const wait = await rateLimitWait(response);
    throw new ServiceError("GitHub", response.status, !FINAL.includes(response.status), wait);
  }
}

/** In seconds, if the response is that of a rate limit. A secondary one that names no time asks for a minute. */
async function rateLimitWait(response: Response): Promise<number | undefined> {
  const { status, headers } = response;
  const said = await response.text();
  if (headers.has("retry-after") || (status !== 403 && status !== 429)) return retryAfter(response);
  if (headers.get("x-ratelimit-remaining") === "0")
    return Math.max(1, Number(headers.get("x-ratelimit-reset")) - Date.now() / 1000) || 60;
  return status === 429 || /rate limit/i.test(said) ? 60 : undefined;
}
