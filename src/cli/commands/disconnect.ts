import { Argument } from "commander";
import { type Flags, loadSettings } from "../../app/settings/load.ts";
import { commandWithSettings } from "../command.ts";
import { CONNECTABLE, type ConnectableName } from "../connect/connections.ts";

export const disconnect = commandWithSettings("disconnect")
  .description("undo what connect changed in a client's settings")
  .addArgument(new Argument("<client>", "the client to disconnect").choices(CONNECTABLE))
  .action(async (client: ConnectableName, flags: Flags) => {
    const settings = loadSettings(flags);
    await (await import("../connect/connect.ts")).disconnectClient(client, settings);
  });
