// Where the data folder records what `connect` did. `status` and `key` load this, so it imports nothing slow.
import { existsSync } from "node:fs";
import { join } from "node:path";

export const CONNECTABLE = ["codex", "claude", "opencode", "gemini"] as const;

export type ConnectableName = (typeof CONNECTABLE)[number];

/** The folder that holds a connected client's record, and the files that its settings name. */
export function connectionFolder(dataDir: string, client: ConnectableName): string {
  return join(dataDir, "connections", client);
}

/** The record from which `disconnect` undoes the changes. */
export function recordFile(dataDir: string, client: ConnectableName): string {
  return join(connectionFolder(dataDir, client), "changes.json");
}

/** The clients that `connect` has pointed at this data folder's gateway. */
export function connectedClients(dataDir: string): ConnectableName[] {
  return CONNECTABLE.filter((client) => existsSync(recordFile(dataDir, client)));
}
