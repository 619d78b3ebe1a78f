import { Command } from "commander";
import type { Flags } from "../../app/settings/load.ts";
import { type FolderFlags, locateDataDir } from "../../app/settings/locate.ts";
import { SERVE_FLAGS } from "../background/flags.ts";
import { commandWithSettings } from "../command.ts";

const install = commandWithSettings("install", SERVE_FLAGS)
  .description("start the gateway now, and whenever you log in")
  .option("--print", "show the unit, and change nothing")
  .action(async ({ print, ...flags }: Flags & { print?: true }) => {
    const { install, printInstall } = await import("../service/install.ts");
    await (print ? printInstall : install)(flags);
  });

const uninstall = commandWithSettings("uninstall")
  .description("stop the service, and remove it")
  .option("--print", "show what would be done, and change nothing")
  .action(async ({ print, ...flags }: FolderFlags & { print?: true }) => {
    const { uninstall, printUninstall } = await import("../service/install.ts");
    await (print ? printUninstall : uninstall)(await locateDataDir(flags));
  });

export const service = new Command("service")
  .description("have the system start the gateway when you log in")
  .addCommand(install)
  .addCommand(uninstall);
