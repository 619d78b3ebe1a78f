// Finds the data folder without the libraries that read and check settings, which take several times
// as long to load as Node takes to start.
import { readText } from "../../files/text.ts";
import { absolute, DEFAULT_DATA_DIR, settingsFile } from "./paths.ts";

export interface FolderFlags {
  readonly dataDir?: string;
  readonly config?: string;
}

/** The same folder as `loadSettings` gives. The YAML file is parsed only if it might name one. */
export async function locateDataDir(flags: FolderFlags, env: NodeJS.ProcessEnv = process.env): Promise<string> {
  const given = (flags.dataDir ?? env.CARETGATE_DATA_DIR)?.trim();
  if (given) return absolute(given, ".");
  const file = settingsFile(flags, env, DEFAULT_DATA_DIR);
  const isDefault = given === undefined && !(file.isInUse && /data[\s_-]*dir/i.test(readText(file.path)));
  return isDefault ? DEFAULT_DATA_DIR : (await import("./load.ts")).loadSettings(flags, env).dataDir;
}
