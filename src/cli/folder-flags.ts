import type { Command } from "commander";
import type { FolderFlags } from "../app/settings/locate.ts";
import { absolute, DEFAULT_DATA_DIR } from "../app/settings/paths.ts";

/** Adds `--data-dir` and `--config`. A command that must start quickly has only these, and calls `locateDataDir`. */
export function withFolderFlags(command: Command): Command {
  return command
    .option("--data-dir <dir>", `folder for the gateway's key and data (default: ${DEFAULT_DATA_DIR})`)
    .option("--config <file>", "YAML settings (default: config.yaml in the data folder)");
}

/** The arguments that lead a command to the same data folder and YAML file, from any folder and environment. */
export function folderArguments(flags: FolderFlags, env: NodeJS.ProcessEnv = process.env): string[] {
  const dataDir = (flags.dataDir ?? env.CARETGATE_DATA_DIR)?.trim();
  const config = flags.config || env.CARETGATE_CONFIG;
  return [
    ...(dataDir ? ["--data-dir", absolute(dataDir, ".")] : []),
    ...(config ? ["--config", absolute(config, ".")] : []),
  ];
}
