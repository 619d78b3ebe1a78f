import { once } from "node:events";
import { Worker } from "node:worker_threads";
import pLimit from "p-limit";
import { entryFile } from "../../../core/package-files.ts";
import type { Query } from "./file.ts";

const WORKER = entryFile("store/database/sqlite/worker");
const IDLE_MS = 30_000;

/** A second connection, on a thread of its own, for statements that take long. The thread lives only while it is used. */
export class SideThread {
  readonly #path: string;
  readonly #inTurn = pLimit(1);
  #worker: Worker | undefined;
  #idle: NodeJS.Timeout | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  run({ sql, parameters }: Query): Promise<unknown[]> {
    return this.#inTurn(async () => {
      clearTimeout(this.#idle);
      // Node 22 would warn again that SQLite is experimental.
      const worker = this.#worker ?? new Worker(WORKER, { workerData: this.#path, execArgv: ["--no-warnings"] });
      // A statement that fails ends the thread, so it is kept only once it has answered.
      this.#worker = undefined;
      worker.ref();
      worker.postMessage({ sql, parameters } satisfies Query);
      const [rows] = await once(worker, "message");
      worker.unref();
      this.#worker = worker;
      this.#idle = setTimeout(() => this.close(), IDLE_MS).unref();
      return rows;
    });
  }

  close(): Promise<void> {
    return this.#inTurn(async () => {
      clearTimeout(this.#idle);
      await this.#worker?.terminate();
      this.#worker = undefined;
    });
  }
}
