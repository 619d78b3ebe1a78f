import { closeSync, existsSync, openSync, statSync } from "node:fs";
import { DatabaseSync, type SQLInputValue } from "node:sqlite";
import type { QueryResult } from "kysely";
import { LRUCache } from "lru-cache";

/** Once the file is open, SQLite must never wait for a lock, since its wait blocks the thread. */
const PRAGMAS = `
  pragma journal_mode = wal;
  pragma synchronous = normal;
  pragma foreign_keys = on;
  pragma busy_timeout = 0;
`;

export interface Query {
  readonly sql: string;
  readonly parameters: readonly unknown[];
}

type Statement = (parameters: SQLInputValue[]) => QueryResult<unknown>;

/** The one connection to the database's file. A statement that needs a lock which it cannot have fails at once. */
export class SqliteFile {
  readonly path: string;
  readonly pageBytes: number;
  readonly #database: DatabaseSync;
  readonly #statements = new LRUCache<string, Statement>({ max: 200, memoMethod: (sql) => this.#prepare(sql) });

  constructor(path: string) {
    this.path = path;
    // Made first so that it is owner-only. SQLite gives its journal files the same mode.
    if (!existsSync(path)) closeSync(openSync(path, "a", 0o600));
    this.#database = new DatabaseSync(path);
    try {
      this.exec("pragma busy_timeout = 5000");
      // A file can shrink in steps only if this is set before its first write.
      if (this.pragma("page_count") === 0) this.exec("pragma auto_vacuum = incremental");
      this.exec(PRAGMAS);
      this.pageBytes = this.pragma("page_size");
    } catch (caught) {
      this.close();
      throw caught;
    }
  }

  get isInTransaction(): boolean {
    return this.#database.isTransaction;
  }

  get bytes(): number {
    return statSync(this.path).size;
  }

  run({ sql, parameters }: Query): QueryResult<unknown> {
    return this.#statements.memo(sql)(parameters as SQLInputValue[]);
  }

  exec(sql: string): void {
    this.#database.exec(sql);
  }

  pragma(name: string): number {
    return Number(this.#database.prepare(`pragma ${name}`).get()?.[name]);
  }

  close(): void {
    if (this.#database.isOpen) this.#database.close();
  }

  #prepare(sql: string): Statement {
    const statement = this.#database.prepare(sql);
    // A pragma may do its work a step at a time, though it has no columns.
    if (statement.columns().length > 0 || sql.startsWith("pragma"))
      return (parameters) => ({ rows: statement.all(...parameters) });
    return (parameters) => ({ rows: [], numAffectedRows: BigInt(statement.run(...parameters).changes) });
  }
}
