// Locks on files, which the operating system drops when their holder ends, however it ends. Node has none of its own,
// so these are SQLite's, on an empty database.
import { existsSync } from "node:fs";
import { DatabaseSync, type DatabaseSyncOptions } from "node:sqlite";
import { failure } from "../core/failure.ts";

const SQLITE_BUSY = 5;
/** `isLocked` holds the file for a moment, which must not make another process fail to take it. */
const WAIT_MS = 500;

export interface Lock {
  release(): void;
}

/** Without this, a lock that nobody refers to would be dropped by the garbage collector. */
const held = new Set<DatabaseSync>();

/** Gives nothing if another holds the lock. */
export function takeLock(file: string): Lock | undefined {
  const database = open(file, { timeout: WAIT_MS }, "PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
  if (!database) return undefined;
  held.add(database);
  return { release: () => void (held.delete(database) && database.close()) };
}

export function isLocked(file: string): boolean {
  try {
    const database = open(file, { readOnly: true }, "PRAGMA schema_version");
    database?.close();
    return !database;
  } catch (caught) {
    if (existsSync(file)) throw caught;
    return false;
  }
}

/** Opens the file and runs `sql` on it. Gives nothing if another's lock stands in the way. */
function open(file: string, options: DatabaseSyncOptions, sql: string): DatabaseSync | undefined {
  let database: DatabaseSync | undefined;
  try {
    database = new DatabaseSync(file, options);
    database.exec(sql);
    return database;
  } catch (caught) {
    database?.close();
    const { errcode, message } = caught as Error & { errcode?: number };
    if (errcode === SQLITE_BUSY) return undefined;
    throw failure(`Cannot use the lock ${file}: ${message}. If no gateway is running, delete it.`);
  }
}
