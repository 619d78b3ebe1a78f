// Clients run this at each start, so it imports nothing that is slow to load.
import { Command } from "commander";
import { gatewayKey } from "../../app/gateway-key.ts";
import { type FolderFlags, locateDataDir } from "../../app/settings/locate.ts";
import { withFolderFlags } from "../folder-flags.ts";

export const key = withFolderFlags(new Command("key"))
  .description("print the key that clients give to the gateway")
  .action(async (flags: FolderFlags) => console.log(gatewayKey(await locateDataDir(flags)).value));
