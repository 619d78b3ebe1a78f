import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isLocked, type Lock, takeLock } from "./file-lock.ts";
import type { Nodes } from "./nodes.ts";

/** Processes on one machine. Each holds a lock on a file of its own. */
export class LocalNodes implements Nodes {
  readonly id = randomUUID();
  readonly #dir: string;
  readonly #lock: Lock | undefined;
  readonly #topics = new EventEmitter().setMaxListeners(0);

  constructor(dir: string) {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    this.#dir = dir;
    this.#lock = takeLock(join(dir, this.id));
  }

  async isAlive(id: string): Promise<boolean> {
    const file = join(this.#dir, id);
    if (isLocked(file)) return true;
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
    this.#lock?.release();
    rmSync(join(this.#dir, this.id), { force: true });
  }
}
