import { hashKey, newKey } from "../accounts/keys.ts";
import type { NamedKey, Person } from "../accounts/person.ts";
import type { Identity, Team } from "../accounts/team.ts";
import type { Dialects } from "../core/dialect.ts";
import { CaretgateError } from "../core/error.ts";
import { OWNER } from "../core/ids.ts";
import type { TokenKind, Users } from "../store/users.ts";
import { offeredKeys, type RequestHead } from "./api-request.ts";
import { exactly, type Origin } from "./local-advice.ts";

declare module "fastify" {
  interface FastifyRequest {
    /** Both are set on every route that is not public. */
    person: Person;
    keyHash: string;
    /** Set if the person came with one of their named keys. */
    namedKey: NamedKey | undefined;
  }
  interface FastifyContextConfig {
    isPublic?: boolean;
    /** Whether a named key may use the route. */
    takesNamedKeys?: boolean;
    /** Whether the route accepts requests that another node forwards. */
    takesPeers?: boolean;
  }
}

const LIFETIME_MS: Readonly<Record<TokenKind, number>> = { ticket: 5 * 60_000, console: 30 * 86_400_000 };

/**
 * Knows people by their keys. Keys are only ever compared by their hashes, which gives away nothing by timing.
 * A console token stands for the key that it was made with, and stops working when that does.
 */
export class Auth {
  readonly #team: Team;
  readonly #users: Users;
  readonly #ownerHash: string;
  readonly #dialects: Dialects;

  constructor(team: Team, users: Users, ownerKey: string, dialects: Dialects) {
    this.#team = team;
    this.#users = users;
    this.#ownerHash = hashKey(ownerKey);
    this.#dialects = dialects;
  }

  /** Rejects unless the request carries a key or a console token, as a bearer token or where a dialect has it. */
  async identify(request: RequestHead & Origin): Promise<Identity & { keyHash: string }> {
    const offered = offeredKeys(this.#dialects, request).map(hashKey);
    for (const hash of offered) {
      const person = await this.#holderOf(hash);
      if (person) return { person, keyHash: hash };
      const holder = await this.#team.holderOfNamedKey(hash);
      if (holder) return { ...holder, keyHash: hash };
      const keyHash = await this.#users.keyBehind(hash, "console");
      const signedIn = keyHash && (await this.#holderOf(keyHash));
      if (signedIn) return { person: signedIn, keyHash };
    }
    const problem = offered.length > 0 ? "That is not this gateway's key" : "This gateway needs its key";
    // `caretgate launch` knows a gateway by the command that is named here.
    const remedy = "`caretgate key` prints it; send it as a bearer token or in x-api-key";
    throw new CaretgateError("unauthenticated", `${problem}: ${remedy}.${exactly(request, "key")}`);
  }

  async issue(kind: TokenKind, keyHash: string): Promise<string> {
    const token = newKey();
    await this.#users.addToken(hashKey(token), kind, keyHash, Date.now() + LIFETIME_MS[kind]);
    return token;
  }

  /** Trades a key, or a ticket that can be used only once, for a console token. */
  async signIn({ ticket, key }: { ticket?: string | undefined; key: string }, origin: Origin): Promise<string> {
    const keyHash = ticket ? await this.#users.takeToken(hashKey(ticket), "ticket") : hashKey(key.trim());
    if (keyHash && (await this.#holderOf(keyHash))) return this.issue("console", keyHash);
    const holder = await this.#team.holderOfNamedKey(keyHash ?? "");
    if (holder?.namedKey) throw notForNamedKeys(holder.namedKey);
    const message = ticket
      ? "That link has been used, or has expired. Run `caretgate console` again."
      : "That is not a key of this gateway. `caretgate key` prints the owner's.";
    throw new CaretgateError("unauthenticated", message + exactly(origin, ticket ? "console" : "key"));
  }

  async signOut(request: RequestHead): Promise<void> {
    for (const key of offeredKeys(this.#dialects, request)) await this.#users.takeToken(hashKey(key), "console");
  }

  #holderOf(keyHash: string): Promise<Person | undefined> {
    return keyHash === this.#ownerHash ? this.#team.person(OWNER) : this.#users.find({ key_hash: keyHash });
  }
}

/** A named key lives in a client's environment, where it must not be able to approve that client's own work. */
export function notForNamedKeys({ name }: NamedKey): CaretgateError {
  const message = `The key "${name}" is for models and agents' sessions. This needs its owner's own key.`;
  return new CaretgateError("forbidden", message);
}
