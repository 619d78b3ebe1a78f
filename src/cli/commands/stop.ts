import { Command } from "commander";
import { type FolderFlags, locateDataDir } from "../../app/settings/locate.ts";
import { wholeNumberOf } from "../command.ts";
import { withFolderFlags } from "../folder-flags.ts";

export const stop = withFolderFlags(new Command("stop"))
  .description("stop the gateway")
  .option("--port <number>", "which one, if several share the data folder")
  .action(async ({ port, ...flags }: FolderFlags & { port?: string }) => {
    const control = await import("../background/control.ts");
    await control.stop(await locateDataDir(flags), port === undefined ? undefined : wholeNumberOf("--port", port));
  });
