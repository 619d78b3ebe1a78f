import { chmodSync, mkdirSync } from "node:fs";
import { failure, hasCode, systemFailure } from "../core/failure.ts";
import { DEFAULT_DATA_DIR } from "./settings/paths.ts";

/** Makes the data folder, owner-only. An existing folder of the user's choosing may be shared, so it keeps its mode. */
export function ensureDataDir(dataDir: string): void {
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    if (dataDir === DEFAULT_DATA_DIR) chmodSync(dataDir, 0o700);
  } catch (caught) {
    if (hasCode(caught, "EEXIST"))
      throw failure(`The data folder ${dataDir} is a file. Choose another with --data-dir.`);
    throw systemFailure(`make the data folder ${dataDir}`, caught);
  }
}
