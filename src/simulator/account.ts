import { createHash, randomUUID } from "node:crypto";
import { staleToken } from "./faults.ts";

const TOKEN_LIFETIME_SECONDS = 3600;
const TOKEN = /^[\w-]+\.[\w-]+\.simulated-(\d+)$/;

interface Tokens {
  readonly accessToken: string;
  readonly refreshToken: string;
}

/** The one simulated user: their API keys, access tokens and browser sign-ins. */
export class Account {
  readonly email = "simulated@example.com";
  readonly #apiKeys: Set<string> | undefined;
  /** A token says which generation it is of, so it needs no record here and outlives a restart. */
  #generation = 0;
  /** The challenge of each sign-in whose page has been opened, by its id. */
  readonly #signIns = new Map<string, string>();

  /** Without a list, any key is good. */
  constructor(apiKeys: readonly string[] | undefined) {
    this.#apiKeys = apiKeys && new Set(apiKeys);
  }

  hasKey(authorization: string | undefined): boolean {
    const key = bearer(authorization);
    return key !== "" && !TOKEN.test(key) && (this.#apiKeys?.has(key) ?? true);
  }

  createKey(): string {
    const key = `simulated-key-${randomUUID()}`;
    this.#apiKeys?.add(key);
    return key;
  }

  /** `authorization` holds the key that they are given for, if there is one. */
  issueTokens(authorization?: string): Tokens {
    const claims = {
      sub: this.email,
      key: bearer(authorization),
      exp: Math.floor(Date.now() / 1000) + TOKEN_LIFETIME_SECONDS,
    };
    const parts = [{ alg: "none" }, claims].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"));
    return { accessToken: `${parts.join(".")}.simulated-${this.#generation}`, refreshToken: randomUUID() };
  }

  expireTokens(): void {
    this.#generation++;
  }

  requireToken(headers: Headers): void {
    const generation = TOKEN.exec(bearer(headers.get("authorization")))?.[1];
    if (generation === undefined || Number(generation) < this.#generation) throw staleToken();
  }

  approveSignIn(id: string, challenge: string): void {
    this.#signIns.set(id, challenge);
  }

  /** Gives tokens once, to whoever knows the secret behind an approved challenge. */
  completeSignIn(id: string, verifier: string): Tokens | undefined {
    if (this.#signIns.get(id) !== createHash("sha256").update(verifier).digest("base64url")) return undefined;
    this.#signIns.delete(id);
    return this.issueTokens();
  }
}

/** The API key that an access token was given for. */
export function apiKeyOfToken(authorization: string | null): string {
  return JSON.parse(Buffer.from(bearer(authorization).split(".")[1] ?? "", "base64url").toString()).key;
}

function bearer(authorization: string | null | undefined): string {
  return authorization?.startsWith("Bearer ") ? authorization.slice("Bearer ".length) : "";
}
