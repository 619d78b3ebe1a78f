import { commandLine } from "../core/advice.ts";
import type { Backend } from "../core/backend.ts";
import { CaretgateError } from "../core/error.ts";
import { OWNER } from "../core/ids.ts";
import type { Keys } from "../store/keys.ts";
import type { Users } from "../store/users.ts";
import type { Account, Breakers, Principal } from "./account.ts";
import type { Budget } from "./budget.ts";
import type { Catalog } from "./catalog.ts";
import { openCursorKey, sealCursorKey } from "./keys.ts";
import { budgetsOfPrincipal, updateCommand } from "./limits.ts";
import { type NamedKey, NO_LIMITS, type Person } from "./person.ts";

type Route = Pick<Account, "backend" | "catalog">;

export interface TeamOptions {
  readonly users: Users;
  readonly keys: Keys;
  readonly owner: Route & { readonly breakers: Breakers };
  /** Absent for a backend that can serve only the owner. */
  readonly openBackend?: ((cursorKey: string, name: string) => Promise<Backend>) | undefined;
  readonly catalogOf: (backend: Backend) => Catalog;
  readonly secret: string | undefined;
  /** While there are no users, takes any name for a principal of the owner's own program. */
  readonly hasGuests?: boolean | undefined;
}

interface Opened {
  readonly cursorKey: string | undefined;
  readonly route: Promise<Route>;
}

/** A principal, as they stand now. */
export interface Identity {
  readonly person: Person;
  readonly namedKey?: NamedKey | undefined;
}

/** Users are changed by another process, so their open accounts are checked this often. */
const CHECK_EVERY_MS = 1000;
const MINUTE_MS = 60_000;

/** The people who use this gateway. Each one's requests run on their own Cursor key, and on no other. */
export class Team {
  readonly #options: TeamOptions;
  readonly #opened = new Map<string, Opened>();
  #checking: NodeJS.Timeout | undefined;

  constructor(options: TeamOptions) {
    this.#options = options;
  }

  async person(name: string): Promise<Person> {
    const { users, hasGuests } = this.#options;
    const user = name === OWNER ? undefined : await users.find({ name });
    if (user) return user;
    // Once there are users, an unknown name may be one that was misspelt or removed, and must not get the owner's key.
    if (name === OWNER || (hasGuests && (await users.list()).length === 0))
      return { ...NO_LIMITS, name: OWNER, role: "admin" };
    throw new CaretgateError("unauthenticated", `${name} is not a user of this gateway.`);
  }

  isOwner({ name }: Person): boolean {
    return name === OWNER;
  }

  async members(): Promise<ReadonlySet<string>> {
    const all = await this.#options.users.list();
    return new Set(all.filter(({ role }) => role === "member").map(({ name }) => name));
  }

  /** Rejects if the person or the key has been removed, or the key has expired. */
  async identify({ owner, keyName }: Principal): Promise<Identity> {
    const person = await this.person(owner);
    if (keyName === undefined) return { person };
    const namedKey = await this.#options.keys.find({ owner, name: keyName });
    if (!namedKey) throw new CaretgateError("unauthenticated", `The key "${keyName}" has been removed.`);
    return { person, namedKey: unexpired(namedKey) };
  }

  /** Gives nothing if no named key has this hash, and rejects if it has expired. */
  async holderOfNamedKey(key_hash: string): Promise<Identity | undefined> {
    const namedKey = await this.#options.keys.find({ key_hash });
    return namedKey && { namedKey: unexpired(namedKey), person: await this.person(namedKey.owner) };
  }

  async accountOf(principal: Principal): Promise<Account> {
    const { owner } = this.#options;
    const { person, namedKey } = await this.identify(principal);
    const { backend, catalog } = this.isOwner(person) ? owner : await this.#routeOf(person);
    return {
      backend,
      catalog: catalog.limitedTo(person.models).limitedTo(namedKey?.models),
      repeatedCalls: owner.breakers.repeatedCalls,
      budgets: budgetsOfPrincipal(owner.breakers, { ...person, name: principal.owner }, namedKey),
    };
  }

  /** Those that hold for a person, whichever key they use. */
  budgetsOf(person: Person): Budget[] {
    return budgetsOfPrincipal(this.#options.owner.breakers, person, undefined);
  }

  /** Counts a request for the model against the key's and the person's rate limits, and rejects if it is over one. */
  async admit({ person, namedKey }: Identity): Promise<void> {
    const { users, keys } = this.#options;
    // The key comes first, so that what it is refused does not use up its owner's share.
    if (namedKey?.requestsPerMinute) {
      const count = (minute: number): Promise<number> => keys.countRequest(namedKey, minute);
      await checkRate(`The key "${namedKey.name}"`, namedKey.requestsPerMinute, count);
    }
    if (person.requestsPerMinute)
      await checkRate("You", person.requestsPerMinute, (minute) => users.countRequest(person.name, minute));
  }

  /** Stores the key only once Cursor has accepted it, so that a mistake does not replace one that works. */
  async setCursorKey(person: Person, key: string): Promise<void> {
    const { users, secret } = this.#options;
    if (this.isOwner(person))
      throw new CaretgateError(
        "forbidden",
        `The owner's key is CURSOR_API_KEY, or comes from \`${commandLine("login")}\`.`,
      );
    const cursorKey = await sealCursorKey(secret, person.name, key);
    const backend = await this.#connect({ ...person, cursorKey });
    await backend
      .models()
      .catch(notSaved)
      .finally(() => backend.close());
    await users.update(person.name, { cursorKey });
  }

  async close(): Promise<void> {
    clearInterval(this.#checking);
    await Promise.all(Array.from(this.#opened.keys(), (name) => this.#shut(name)));
  }

  #routeOf(person: Person): Promise<Route> {
    const { name, cursorKey } = person;
    const earlier = this.#opened.get(name);
    if (earlier && earlier.cursorKey === cursorKey) return earlier.route;
    void this.#shut(name);
    const route = this.#connect(person).then((backend) => ({ backend, catalog: this.#options.catalogOf(backend) }));
    const opened = { cursorKey, route };
    this.#opened.set(name, opened);
    route.catch(() => this.#opened.get(name) === opened && this.#opened.delete(name));
    // While the database is down nobody can be removed, so a failed check loses nothing.
    this.#checking ??= setInterval(() => this.#shutStale().catch(() => {}), CHECK_EVERY_MS).unref();
    return route;
  }

  async #connect({ name, cursorKey }: Person): Promise<Backend> {
    const { openBackend, secret, owner } = this.#options;
    if (!openBackend)
      throw new CaretgateError("forbidden", `The ${owner.backend.name} backend serves only the gateway's owner.`);
    if (!cursorKey)
      throw new CaretgateError(
        "forbidden",
        "You have no Cursor key here yet. Enter your own in the console, at /console.",
      );
    return openBackend(await openCursorKey(secret, name, cursorKey), name);
  }

  async #shutStale(): Promise<void> {
    const opened = [...this.#opened];
    const keys = new Map((await this.#options.users.list()).map(({ name, cursorKey }) => [name, cursorKey]));
    for (const [name, one] of opened) {
      if (keys.get(name) !== one.cursorKey && this.#opened.get(name) === one) void this.#shut(name);
    }
  }

  /** Closing a backend ends its runs. */
  async #shut(name: string): Promise<void> {
    const opened = this.#opened.get(name);
    this.#opened.delete(name);
    await opened?.route.then(({ backend }) => backend.close()).catch(() => {});
  }
}

function notSaved(caught: unknown): never {
  if (!(caught instanceof CaretgateError)) throw caught;
  // As `unauthenticated`, it would seem to be about the key that the request came with.
  if (caught.code === "unauthenticated" || caught.code === "forbidden")
    throw new CaretgateError(
      "invalid_request",
      "Cursor refused that key, so nothing was changed. Check that you copied all of it.",
    );
  throw new CaretgateError(
    "unavailable",
    "Cursor could not be asked about that key, so nothing was changed. Try again.",
  );
}

function unexpired(key: NamedKey): NamedKey {
  if (key.expiresAt === undefined || key.expiresAt > Date.now()) return key;
  const remedy = `\`${updateCommand(key, "--expires WHEN")}\` renews it`;
  throw new CaretgateError("unauthenticated", `The key "${key.name}" has expired: ${remedy}.`);
}

async function checkRate(subject: string, limit: number, count: (minute: number) => Promise<number>): Promise<void> {
  const now = Date.now();
  if ((await count(Math.floor(now / MINUTE_MS))) <= limit) return;
  const retryAfterSeconds = (MINUTE_MS - (now % MINUTE_MS)) / 1000;
  throw new CaretgateError("rate_limited", `${subject} may make ${limit} requests a minute.`, { retryAfterSeconds });
}
