// The other end of side-thread.ts.
import { DatabaseSync, type SQLInputValue } from "node:sqlite";
import { parentPort, workerData } from "node:worker_threads";
import type { Query } from "./file.ts";

const database = new DatabaseSync(workerData);
database.exec("pragma busy_timeout = 5000");
parentPort?.on("message", ({ sql, parameters }: Query) => {
  parentPort?.postMessage(database.prepare(sql).all(...(parameters as SQLInputValue[])));
});
