import { gatewayKey } from "../../app/gateway-key.ts";
import { type Flags, loadSettings } from "../../app/settings/load.ts";
import { commandWithSettings } from "../command.ts";

export const key = commandWithSettings("key")
  .description("print the key that clients give to the gateway")
  .action((flags: Flags) => console.log(gatewayKey(loadSettings(flags).dataDir).value));
