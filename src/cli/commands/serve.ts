import { type Flags, loadSettings } from "../../app/settings/load.ts";
import { commandWithSettings } from "../command.ts";
import { serveUntilSignal } from "../lifetime.ts";
import { banner } from "../output/banner.ts";

export const serve = commandWithSettings("serve", [
  "port",
  "host",
  "backend",
  "http1",
  "demo",
  "agents",
  "policy",
  "databaseUrl",
  "advertiseUrl",
])
  .description("run the gateway")
  .action(async (flags: Flags) => {
    const settings = loadSettings(flags);
    await serveUntilSignal(settings, (gateway) => console.log(banner(gateway, settings)));
  });
