// Clients run this at each start, so it imports nothing that is slow to load.
import { Command, Option } from "commander";
import { gatewayKey } from "../../app/gateway-key.ts";
import { type FolderFlags, locateDataDir } from "../../app/settings/locate.ts";
import { commandLine } from "../../core/advice.ts";
import { failure } from "../../core/failure.ts";
import { storedClientKey } from "../connect/client-key.ts";
import { CONNECTABLE } from "../connect/connections.ts";
import { withFolderFlags } from "../folder-flags.ts";

export const key = withFolderFlags(new Command("key"))
  .description("print the key that clients give to the gateway")
  .addOption(new Option("--client <name>", "print a connected client's own key").choices(CONNECTABLE))
  .action(async ({ client, ...flags }: FolderFlags & { readonly client?: string }) => {
    const dataDir = await locateDataDir(flags);
    const found = client ? storedClientKey(dataDir, client) : gatewayKey(dataDir);
    if (!found) throw failure(`${client} is not connected. Run \`${commandLine(`connect ${client}`)}\`.`);
    console.log(found.value);
  });
