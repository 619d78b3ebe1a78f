import type { CompiledQuery, DatabaseConnection, Driver, QueryResult } from "kysely";
import pLimit from "p-limit";
import { CaretgateError } from "../../../core/error.ts";
import type { SqliteFile } from "./file.ts";

/** How long a write waits for another process's lock, and how long that holds up those who can do without it. */
const LOCK_WAIT_MS = 30_000;
const BRIEF_WAIT_MS = 500;
const LONGEST_PAUSE_MS = 50;

const BUSY = 5;
/** SQLite's result codes for failures that are the machine's, and not the query's. */
const TROUBLES: Readonly<Record<number, string>> = {
  [BUSY]: "another process has it locked",
  8: "it is read-only",
  10: "the disk is full or failing",
  13: "the disk is full",
};

/** One user's hold on the file. It has `end` while it is in a transaction, and nobody else runs a statement then. */
export interface Connection extends DatabaseConnection {
  end?: (() => void) | undefined;
}

/**
 * Shares one connection, by statement or by transaction. A write that finds the file locked by another process steps
 * aside and tries again later, so reads and the rest of the process go on.
 */
export class WaitingDriver implements Driver {
  readonly #file: SqliteFile;
  readonly #beforeWrite: () => void;
  readonly #inTurn = pLimit(1);
  /** How many writes have waited for more than a moment, and who is to be told of the first. */
  #lockedOut = 0;
  readonly #onLockedOut = new Set<() => void>();

  constructor(file: SqliteFile, beforeWrite: () => void) {
    this.#file = file;
    this.#beforeWrite = beforeWrite;
  }

  unlessLocked(writes: Promise<unknown>): Promise<unknown> {
    const { promise, resolve } = Promise.withResolvers<void>();
    if (this.#lockedOut > 0) resolve();
    this.#onLockedOut.add(resolve);
    return Promise.race([writes, promise]).finally(() => this.#onLockedOut.delete(resolve));
  }

  async init(): Promise<void> {}

  async acquireConnection(): Promise<Connection> {
    return this.connect();
  }

  connect(): Connection {
    const connection: Connection = {
      executeQuery: <Row>(query: CompiledQuery) => this.#execute(connection, query) as Promise<QueryResult<Row>>,
      streamQuery() {
        throw new Error("A stream would keep the connection from everyone else. Read in pages.");
      },
    };
    return connection;
  }

  async beginTransaction(connection: Connection): Promise<void> {
    await this.#whenUnlocked(
      () =>
        new Promise<void>((begun, failed) => {
          this.#inTurn(() => {
            this.#beforeWrite();
            // A transaction that began by reading could not wait, if another process wrote first.
            this.#file.run({ sql: "begin immediate", parameters: [] });
            const { promise, resolve } = Promise.withResolvers<void>();
            connection.end = resolve;
            begun();
            return promise;
          }).catch(failed);
        }),
    );
  }

  async commitTransaction(connection: Connection): Promise<void> {
    explained(() => this.#file.run({ sql: "commit", parameters: [] }));
    await this.releaseConnection(connection);
  }

  rollbackTransaction(connection: Connection): Promise<void> {
    return this.releaseConnection(connection);
  }

  async releaseConnection(connection: Connection): Promise<void> {
    const { end } = connection;
    connection.end = undefined;
    try {
      // After some failures, such as a full disk, SQLite has rolled back already.
      if (end && this.#file.isInTransaction) this.#file.exec("rollback");
    } finally {
      end?.();
    }
  }

  destroy(): Promise<void> {
    return this.#inTurn(() => this.#file.close());
  }

  async #execute(connection: Connection, query: CompiledQuery): Promise<QueryResult<unknown>> {
    if (connection.end) return explained(() => this.#file.run(query));
    const run = (): QueryResult<unknown> => {
      if (query.query.kind !== "SelectQueryNode") this.#beforeWrite();
      return this.#file.run(query);
    };
    return this.#whenUnlocked(async () => (this.#file.isInTransaction ? this.#inTurn(run) : run()));
  }

  async #whenUnlocked<T>(attempt: () => Promise<T>): Promise<T> {
    let isLockedOut = false;
    try {
      // Only the pauses are counted, so time asleep is not.
      for (let waited = 0, pause = 1; ; waited += pause, pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
        try {
          return await attempt();
        } catch (caught) {
          if (codeOf(caught) !== BUSY || waited >= LOCK_WAIT_MS) throw explain(caught);
        }
        if (!isLockedOut && waited >= BRIEF_WAIT_MS) {
          isLockedOut = true;
          this.#lockedOut++;
          for (const tell of this.#onLockedOut) tell();
        }
        await new Promise((resolve) => setTimeout(resolve, pause));
      }
    } finally {
      if (isLockedOut) this.#lockedOut--;
    }
  }
}

function codeOf(caught: unknown): number {
  return (caught as { errcode: number }).errcode & 0xff;
}

function explain(cause: unknown): unknown {
  const trouble = TROUBLES[codeOf(cause)];
  return trouble ? new CaretgateError("unavailable", `The database cannot be written: ${trouble}.`, { cause }) : cause;
}

function explained<T>(statement: () => T): T {
  try {
    return statement();
  } catch (caught) {
    throw explain(caught);
  }
}
