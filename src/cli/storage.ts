import { join } from "node:path";
import { failure } from "../core/failure.ts";
import { Store } from "../store/store.ts";
import { ensureDataDir } from "./data-dir.ts";
import type { Settings } from "./settings/table.ts";

export async function openStore(settings: Settings): Promise<Store> {
  ensureDataDir(settings.dataDir);
  const file = join(settings.dataDir, "caretgate.db");
  const url = settings.databaseUrl;
  try {
    return await Store.open({
      file,
      url,
      keepContent: settings["storage.keepContent"],
      retentionMs: settings["storage.retention"],
      maxBytes: settings["storage.maxSize"],
    });
  } catch (caught) {
    const { message, code } = ((caught as Error).cause ?? caught) as NodeJS.ErrnoException;
    // The URL can hold a password.
    throw failure(
      `Cannot open the database ${url ? `at ${URL.parse(url)?.host || "that URL"}` : file}: ${message || code}.`,
    );
  }
}
