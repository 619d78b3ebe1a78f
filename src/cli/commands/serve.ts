import { Option } from "commander";
import { type Flags, loadSettings } from "../../app/settings/load.ts";
import { locateDataDir } from "../../app/settings/locate.ts";
import { SERVE_FLAGS } from "../background/flags.ts";
import { serveInBackground } from "../background/serve.ts";
import { commandWithSettings } from "../command.ts";
import { serveUntilStopped } from "../lifetime.ts";
import { banner } from "../output/banner.ts";
import { offerSignIn } from "../sign-in.ts";

export const serve = commandWithSettings("serve", SERVE_FLAGS)
  .description("run the gateway in this terminal")
  .addOption(new Option("--mode <mode>").choices(["background", "service"]).hideHelp())
  .action(async ({ mode, ...flags }: Flags & { mode?: "background" | "service" }) => {
    if (mode) return serveInBackground(flags, await locateDataDir(flags), mode);
    const settings = loadSettings(flags);
    await offerSignIn(settings);
    await serveUntilStopped(settings, { onListening: (gateway) => console.log(banner(gateway, settings)) });
  });
