import { join } from "node:path";
import { failure } from "../core/failure.ts";
import { Store } from "../store/store.ts";
import { ensureDataDir } from "./data-dir.ts";
import type { Settings } from "./settings/table.ts";

export async function openStore(settings: Settings): Promise<Store> {
  ensureDataDir(settings.dataDir);
  const file = join(settings.dataDir, "caretgate.db");
  try {
    return await Store.open({
      file,
      keepContent: settings["storage.keepContent"],
      retentionMs: settings["storage.retention"],
      maxBytes: settings["storage.maxSize"],
    });
  } catch (caught) {
    throw failure(`Cannot open the database ${file}: ${(caught as Error).message}.`);
  }
}
