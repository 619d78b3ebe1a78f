import { commandWithSettings } from "../command.ts";
import { gatewayKey } from "../gateway-key.ts";
import { type Flags, loadSettings } from "../settings/load.ts";

export const key = commandWithSettings("key")
  .description("print the key that clients give to the gateway")
  .action((flags: Flags) => console.log(gatewayKey(loadSettings(flags).dataDir).value));
