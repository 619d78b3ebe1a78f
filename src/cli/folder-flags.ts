import type { Command } from "commander";
import { DEFAULT_DATA_DIR } from "../app/settings/paths.ts";

/** Adds `--data-dir` and `--config`. A command that must start quickly has only these, and calls `locateDataDir`. */
export function withFolderFlags(command: Command): Command {
  return command
    .option("--data-dir <dir>", `folder for the gateway's key and data (default: ${DEFAULT_DATA_DIR})`)
    .option("--config <file>", "YAML settings (default: config.yaml in the data folder)");
}
