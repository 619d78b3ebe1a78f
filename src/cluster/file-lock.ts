// Locks on files, which the operating system drops when their holder ends, however it ends. Node has none of its own,
// so these are SQLite's, on an empty database.
import { existsSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";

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
  const database = new DatabaseSync(file, { timeout: WAIT_MS });
  if (isRefused(database, "PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE")) return void database.close();
  held.add(database);
  return { release: () => void (held.delete(database) && database.close()) };
}

export function isLocked(file: string): boolean {
  let database: DatabaseSync | undefined;
  try {
    database = new DatabaseSync(file, { readOnly: true });
    return isRefused(database, "PRAGMA schema_version");
  } catch (caught) {
    if (existsSync(file)) throw caught;
    return false;
  } finally {
    database?.close();
  }
}

function isRefused(database: DatabaseSync, sql: string): boolean {
  try {
    database.exec(sql);
    return false;
  } catch (caught) {
    if ((caught as { errcode?: number }).errcode === SQLITE_BUSY) return true;
    throw caught;
  }
}
