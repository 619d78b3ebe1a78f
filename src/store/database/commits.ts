import pLimit from "p-limit";
import { CaretgateError } from "../../core/error.ts";
import type { Engine } from "./engine.ts";
import type { Database } from "./tables.ts";

/** May be run a second time, if its first transaction was rolled back. */
type Write = (db: Database) => Promise<unknown>;

interface Waiting extends PromiseWithResolvers<void> {
  readonly write: Write;
  readonly row: string | undefined;
}

const AT_LATEST_MS = 100;
/** Leaves most of the pool's connections to reads. */
const TRANSACTIONS_AT_ONCE = 4;

/**
 * Lets the writes of one turn of the event loop share a transaction, since a commit costs more than they do. A write
 * that locks a row which other nodes write too names it as its `row`. Where rows have locks, each such row gets a
 * transaction of its own, so no node holds one while it waits for another.
 */
export class Commits {
  readonly #engine: Engine;
  readonly #waiting: Waiting[] = [];
  readonly #sideBySide = pLimit(TRANSACTIONS_AT_ONCE);
  #committed: Promise<void> = Promise.resolve();
  #soon: NodeJS.Immediate | undefined;
  #atLatest: NodeJS.Timeout | undefined;

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  /** Resolves once the write is committed. */
  now(write: Write, row?: string): Promise<void> {
    this.#soon ??= setImmediate(() => this.flush());
    return this.#add(write, row);
  }

  /** For a write that nobody waits for: it goes with the next commit, or by itself if there is none for a moment. */
  withNext(write: Write, row?: string): Promise<void> {
    this.#atLatest ??= setTimeout(() => this.flush(), AT_LATEST_MS);
    return this.#add(write, row);
  }

  /** Commits take turns, so that writes keep their order. Never rejects: a failure goes to whoever asked for the write. */
  flush(): Promise<void> {
    clearImmediate(this.#soon);
    clearTimeout(this.#atLatest);
    this.#soon = this.#atLatest = undefined;
    this.#committed = this.#committed.then(async () => {
      const batch = this.#waiting.splice(0);
      if (batch.length === 0) return;
      if (!this.#engine.locksRows) return this.#commit(batch);
      await this.#sideBySide.map(Map.groupBy(batch, ({ row }) => row).values(), (some) => this.#commit(some));
    });
    return this.#committed;
  }

  /** Lets a read see the writes so far, unless another process is keeping them out. */
  async beforeRead(): Promise<void> {
    await this.#engine.unlessLocked(this.flush());
  }

  #add(write: Write, row: string | undefined): Promise<void> {
    const waiting = { write, row, ...Promise.withResolvers<void>() };
    this.#waiting.push(waiting);
    return waiting.promise;
  }

  async #commit(batch: readonly Waiting[]): Promise<void> {
    try {
      await this.#engine.transaction(async (db) => {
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
