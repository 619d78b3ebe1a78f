import { CaretgateError } from "../../core/error.ts";
import type { Database } from "./tables.ts";

/** May be run a second time, if its first transaction was rolled back. */
type Write = (db: Database) => Promise<unknown>;

interface Waiting extends PromiseWithResolvers<void> {
  readonly write: Write;
}

const AT_LATEST_MS = 100;

/** Lets the writes of one turn of the event loop share a transaction, since a commit costs more than they do. */
export class Commits {
  readonly #db: Database;
  readonly #waiting: Waiting[] = [];
  #committed: Promise<void> = Promise.resolve();
  #soon: NodeJS.Immediate | undefined;
  #atLatest: NodeJS.Timeout | undefined;

  constructor(db: Database) {
    this.#db = db;
  }

  /** Resolves once the write is committed. */
  now(write: Write): Promise<void> {
    this.#soon ??= setImmediate(() => this.flush());
    return this.#add(write);
  }

  /** For a write that nobody waits for: it goes with the next commit, or by itself if there is none for a moment. */
  withNext(write: Write): Promise<void> {
    this.#atLatest ??= setTimeout(() => this.flush(), AT_LATEST_MS);
    return this.#add(write);
  }

  /** Commits take turns, so that writes keep their order. Never rejects: a failure goes to whoever asked for the write. */
  flush(): Promise<void> {
    clearImmediate(this.#soon);
    clearTimeout(this.#atLatest);
    this.#soon = this.#atLatest = undefined;
    this.#committed = this.#committed.then(async () => {
      if (this.#waiting.length > 0) await this.#commit(this.#waiting.splice(0));
    });
    return this.#committed;
  }

  #add(write: Write): Promise<void> {
    const waiting = { write, ...Promise.withResolvers<void>() };
    this.#waiting.push(waiting);
    return waiting.promise;
  }

  async #commit(batch: readonly Waiting[]): Promise<void> {
    try {
      await this.#db.transaction().execute(async (db) => {
        for (const { write } of batch) await write(db);
      });
      for (const { resolve } of batch) resolve();
    } catch (caught) {
      // Unless the database itself is in trouble, one write is to blame, and must not take the others with it.
      if (batch.length === 1 || caught instanceof CaretgateError) for (const { reject } of batch) reject(caught);
      else for (const alone of batch) await this.#commit([alone]);
    }
  }
}
