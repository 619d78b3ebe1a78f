import { Argument } from "commander";
import { type Flags, loadSettings } from "../../app/settings/load.ts";
import { commandWithSettings } from "../command.ts";
import type { Launch } from "../launch/launch.ts";

type LaunchFlags = Flags & { readonly model: string; readonly print?: boolean };

export const launch = commandWithSettings("launch", ["port", "host", "backend", "http1", "demo"])
  .description("start Codex, Claude Code or opencode on your Cursor account")
  .usage("<client> [options] [-- arguments]")
  .addArgument(new Argument("<client>", "the client to start").choices(["codex", "claude", "opencode"]))
  .argument("[arguments...]", "passed on to the client")
  .option("--model <name>", "the model to use", "auto")
  .option("--print", "show the settings to paste, and do not start the client")
  .showHelpAfterError("The client's own options go after --, as in: caretgate launch claude -- --continue")
  .action(async (client: Launch["client"], args: string[], { model, print, ...flags }: LaunchFlags) => {
    const settings = loadSettings(flags);
    const { launchClient, printLaunch } = await import("../launch/launch.ts");
    if (print) await printLaunch({ client, model, args }, settings);
    else process.exit(await launchClient({ client, model, args }, settings));
  });
