import { mkdir, mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isAbandoned, PROCESS_MARK } from "../../core/stale-folders.ts";

const PREFIX = "caretgate-acp-";

/**
 * The CLI's settings. It reads and writes files without asking, so only deny rules stop that. No rule covers grep or
 * glob.
 */
const CLI_CONFIG = {
  version: 1,
  approvalMode: "allowlist",
  permissions: { allow: [], deny: ["Shell(*)", "Read(**)", "Read(/**)", "Write(**)", "Write(/**)", "WebFetch(*)"] },
};

/** All that one agent has on disk. It is away from the data folder, since the agent can search around itself. */
export interface Folder {
  readonly root: string;
  /** The agent's working directory, which is empty. */
  readonly workspace: string;
  readonly settings: string;
}

export async function makeFolder(): Promise<Folder> {
  const root = await mkdtemp(join(tmpdir(), PREFIX + PROCESS_MARK));
  const folder = { root, workspace: join(root, "workspace"), settings: join(root, "settings") };
  await Promise.all([mkdir(folder.workspace), mkdir(folder.settings)]);
  await writeFile(join(folder.settings, "cli-config.json"), JSON.stringify(CLI_CONFIG));
  return folder;
}

/** What cannot be removed now is tried again at the next start. */
export function removeFolder(root: string): Promise<void> {
  return rm(root, { recursive: true, force: true, maxRetries: 2 }).catch(() => {});
}

/** Removes the folders of gateways that were killed. */
export async function removeStaleFolders(): Promise<void> {
  const names = await readdir(tmpdir()).catch(() => []);
  const abandoned = names.filter((name) => name.startsWith(PREFIX) && isAbandoned(name.slice(PREFIX.length)));
  await Promise.all(abandoned.map((name) => removeFolder(join(tmpdir(), name))));
}
