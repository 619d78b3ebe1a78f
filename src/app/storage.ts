import { join } from "node:path";
import type { Cluster } from "../cluster/nodes.ts";
import { failure } from "../core/failure.ts";
import { Store } from "../store/store.ts";
import { ensureDataDir } from "./data-dir.ts";
import type { Settings } from "./settings/table.ts";

const FILE = "caretgate.db";

/** Leaves out the URL's password. */
export function nameOfDatabase({ databaseUrl, dataDir }: Settings): string {
  return databaseUrl ? `at ${URL.parse(databaseUrl)?.host || "that URL"}` : join(dataDir, FILE);
}

export async function openStore(settings: Settings): Promise<Store> {
  ensureDataDir(settings.dataDir);
  try {
    return await Store.open({
      file: join(settings.dataDir, FILE),
      url: settings.databaseUrl,
      keepContent: settings["storage.keepContent"],
      retentionMs: settings["storage.retention"],
      maxBytes: settings["storage.maxSize"],
    });
  } catch (caught) {
    const { message, code } = ((caught as Error).cause ?? caught) as NodeJS.ErrnoException;
    throw failure(`Cannot open the database ${nameOfDatabase(settings)}: ${message || code}.`);
  }
}

/** Makes this process one of the database's nodes. SQLite has no cluster. */
export async function joinCluster({ databaseUrl }: Settings, { db }: Store): Promise<Cluster | undefined> {
  return databaseUrl ? (await import("../cluster/postgres-nodes.ts")).PostgresNodes.join(db, databaseUrl) : undefined;
}
