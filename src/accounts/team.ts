import { isDeepStrictEqual } from "node:util";
import { commandLine } from "../core/advice.ts";
import type { Backend } from "../core/backend.ts";
import { CaretgateError } from "../core/error.ts";
import { OWNER } from "../core/ids.ts";
import type { Users } from "../store/users.ts";
import type { Account } from "./account.ts";
import type { Catalog } from "./catalog.ts";
import { openCursorKey, sealCursorKey } from "./keys.ts";
import type { Person } from "./person.ts";

export interface TeamOptions {
  readonly users: Users;
  readonly owner: Account;
  /** Absent for a backend that can serve only the owner. */
  readonly openBackend?: ((cursorKey: string, name: string) => Promise<Backend>) | undefined;
  readonly catalogOf: (backend: Backend, models: Person["models"]) => Catalog;
  readonly secret: string | undefined;
  /** While there are no users, takes any name for a principal of the owner's own program. */
  readonly hasGuests?: boolean | undefined;
}

interface Opened {
  readonly person: Person;
  readonly backend: Promise<Backend>;
  readonly account: Promise<Account>;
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
      return { name: OWNER, role: "admin", agents: [], requestsPerMinute: 0, dailyTokens: 0 };
    throw new CaretgateError("unauthenticated", `${name} is not a user of this gateway.`);
  }

  isOwner({ name }: Person): boolean {
    return name === OWNER;
  }

  async members(): Promise<ReadonlySet<string>> {
    const all = await this.#options.users.list();
    return new Set(all.filter(({ role }) => role === "member").map(({ name }) => name));
  }

  async accountOf(name: string): Promise<Account> {
    const person = await this.person(name);
    if (this.isOwner(person)) return this.#options.owner;
    const opened = this.#opened.get(name);
    return (opened && isDeepStrictEqual(opened.person, person) ? opened : this.#open(person)).account;
  }

  /** Counts a request for the model against the person's rate limit, and rejects if it is over. */
  async admit({ name, requestsPerMinute }: Person): Promise<void> {
    if (requestsPerMinute === 0) return;
    const now = Date.now();
    if ((await this.#options.users.countRequest(name, Math.floor(now / MINUTE_MS))) <= requestsPerMinute) return;
    const retryAfterSeconds = (MINUTE_MS - (now % MINUTE_MS)) / 1000;
    throw new CaretgateError("rate_limited", `You may make ${requestsPerMinute} requests a minute.`, {
      retryAfterSeconds,
    });
  }

  async setCursorKey(person: Person, key: string): Promise<void> {
    const { users, secret } = this.#options;
    if (this.isOwner(person))
      throw new CaretgateError(
        "forbidden",
        `The owner's key is CURSOR_API_KEY, or comes from \`${commandLine("login")}\`.`,
      );
    await users.update(person.name, { cursorKey: await sealCursorKey(secret, person.name, key) });
  }

  async close(): Promise<void> {
    clearInterval(this.#checking);
    await Promise.all(Array.from(this.#opened.keys(), (name) => this.#shut(name)));
  }

  /** Changed allowances keep the backend, and so the person's parked runs. */
  #open(person: Person): Opened {
    const { catalogOf, owner } = this.#options;
    const earlier = this.#opened.get(person.name);
    const isSameKey = earlier !== undefined && earlier.person.cursorKey === person.cursorKey;
    if (!isSameKey) void this.#shut(person.name);
    const backend = isSameKey ? earlier.backend : this.#connect(person);
    const breakers = { ...owner.breakers, dailyTokens: person.dailyTokens || owner.breakers.dailyTokens };
    const account = backend.then((backend) => ({ backend, breakers, catalog: catalogOf(backend, person.models) }));
    const opened = { person, backend, account };
    this.#opened.set(person.name, opened);
    account.catch(() => this.#opened.get(person.name) === opened && this.#opened.delete(person.name));
    // While the database is down nobody can be removed, so a failed check loses nothing.
    this.#checking ??= setInterval(() => this.#shutStale().catch(() => {}), CHECK_EVERY_MS).unref();
    return opened;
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
    const opened = [...this.#opened.values()];
    const keys = new Map((await this.#options.users.list()).map(({ name, cursorKey }) => [name, cursorKey]));
    for (const one of opened) {
      const { name, cursorKey } = one.person;
      if (keys.get(name) !== cursorKey && this.#opened.get(name) === one) void this.#shut(name);
    }
  }

  /** Closing a backend ends its runs. */
  async #shut(name: string): Promise<void> {
    const opened = this.#opened.get(name);
    this.#opened.delete(name);
    await opened?.backend.then((backend) => backend.close()).catch(() => {});
  }
}
