import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

export const DEFAULT_DATA_DIR = join(homedir(), ".caretgate");

/** The YAML file. One that the user has named is in use even if it is missing, so that reading it fails. */
export function settingsFile(
  { config }: { readonly config?: string },
  env: NodeJS.ProcessEnv,
  dataDir: string,
): { path: string; isInUse: boolean } {
  const named = config || env.CARETGATE_CONFIG;
  const path = named ? absolute(named, ".") : join(dataDir, "config.yaml");
  return { path, isInUse: Boolean(named) || existsSync(path) };
}

/** No shell has expanded a `~` that comes from the YAML file or from `--flag=~/path`. */
export function absolute(path: string, folder: string): string {
  return resolve(folder, path.replace(/^~(?=$|[\\/])/, homedir));
}
