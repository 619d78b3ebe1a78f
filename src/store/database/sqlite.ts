import { closeSync, openSync } from "node:fs";
import { DatabaseSync, type SQLInputValue } from "node:sqlite";
import { SqliteAdapter, type SqliteDatabase, SqliteDialect, type SqliteStatement } from "kysely";
import { LRUCache } from "lru-cache";
import { CaretgateError } from "../../core/error.ts";

const PRAGMAS = `
  pragma busy_timeout = 5000;
  pragma journal_mode = wal;
  pragma journal_size_limit = 16777216;
  pragma wal_autocheckpoint = 4000;
  pragma synchronous = normal;
  pragma secure_delete = on;
  pragma foreign_keys = on;
`;

/** Kysely on `node:sqlite`. Several processes may open one file. */
export class NodeSqliteDialect extends SqliteDialect {
  constructor(file: string) {
    super({ database: async () => open(file) });
  }

  override createAdapter(): SqliteAdapter {
    return new TransactionalAdapter();
  }
}

/** Runs migrations in a transaction, so that a crash leaves none half done and two starts take turns. */
class TransactionalAdapter extends SqliteAdapter {
  override get supportsTransactionalDdl(): boolean {
    return true;
  }
}

function open(file: string): SqliteDatabase {
  // Made first so that it is owner-only. SQLite gives its journal files the same mode.
  closeSync(openSync(file, "a", 0o600));
  const database = new DatabaseSync(file);
  database.exec(PRAGMAS);
  const statements = new LRUCache<string, SqliteStatement>({ max: 200, memoMethod: (sql) => prepare(database, sql) });
  return {
    get inTransaction() {
      return database.isTransaction;
    },
    // A transaction that began by reading fails at once, instead of waiting, if another process writes first.
    prepare: (sql) => statements.memo(sql === "begin" ? "begin immediate" : sql),
    close: () => database.close(),
  };
}

function prepare(database: DatabaseSync, sql: string): SqliteStatement {
  const statement = database.prepare(sql);
  return {
    reader: statement.columns().length > 0,
    all: (parameters) => explained(() => statement.all(...(parameters as SQLInputValue[]))),
    run: (parameters) => explained(() => statement.run(...(parameters as SQLInputValue[]))),
    iterate: (parameters) => statement.iterate(...(parameters as SQLInputValue[])),
  };
}

/** SQLite's result codes for failures that are the machine's, and not the query's. */
const TROUBLES: Readonly<Record<number, string>> = {
  5: "another process has it locked",
  8: "it is read-only",
  10: "the disk is full or failing",
  13: "the disk is full",
};

function explained<T>(query: () => T): T {
  try {
    return query();
  } catch (cause) {
    const trouble = TROUBLES[(cause as { errcode: number }).errcode & 0xff];
    throw trouble ? new CaretgateError("unavailable", `The database cannot be written: ${trouble}.`, { cause }) : cause;
  }
}
