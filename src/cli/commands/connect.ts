import { Argument } from "commander";
import { type ClientFlags, commandForClients, whereabouts, withSmallModel } from "../client-flags.ts";
import { CONNECTABLE, type ConnectableName } from "../connect/connections.ts";

export const connect = withSmallModel(commandForClients("connect"))
  .description("point a client's own settings at the gateway, until you disconnect it")
  .addArgument(new Argument("<client>", "the client to connect").choices(CONNECTABLE))
  .action(async (client: ConnectableName, flags: ClientFlags) => {
    const settings = whereabouts(flags);
    await (await import("../connect/connect.ts")).connectClient(client, flags, settings);
  });
