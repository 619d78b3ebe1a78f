import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import type { Nodes } from "./nodes.ts";

/**
 * Processes on one machine. Each holds a lock on a file of its own, which the system lets go of however the process
 * ends. SQLite takes the lock, since Node has no other way to.
 */
export class LocalNodes implements Nodes {
  readonly id = randomUUID();
  readonly #dir: string;
  readonly #lock: DatabaseSync;
  readonly #topics = new EventEmitter().setMaxListeners(0);

  constructor(dir: string) {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    this.#dir = dir;
    this.#lock = lock(join(dir, this.id));
  }

  async isAlive(id: string): Promise<boolean> {
    const file = join(this.#dir, id);
    if (!existsSync(file)) return false;
    try {
      lock(file).close();
    } catch {
      return true;
    }
    rmSync(file, { force: true });
    return false;
  }

  publish(topic: string): void {
    this.#topics.emit(topic);
  }

  subscribe(topic: string, listener: () => void): () => void {
    this.#topics.on(topic, listener);
    return () => this.#topics.off(topic, listener);
  }

  async close(): Promise<void> {
    this.#lock.close();
    rmSync(join(this.#dir, this.id), { force: true });
  }
}

function lock(file: string): DatabaseSync {
  const database = new DatabaseSync(file);
  try {
    database.exec("pragma journal_mode = memory; begin exclusive");
    return database;
  } catch (caught) {
    database.close();
    throw caught;
  }
}
