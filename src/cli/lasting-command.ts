import { entryFile } from "../core/package-files.ts";

/** This command by its full paths, for a file that is read where the PATH is another. */
export function lastingCommand(): [node: string, script: string] {
  // Homebrew removes a version's folder when it upgrades, and keeps a link to the current one.
  const node = process.execPath.replace(/\/Cellar\/([^/]+)\/[^/]+\//, "/opt/$1/");
  return [node, entryFile("cli/bin")];
}
