import { Argument, Option } from "commander";
import { POSIX, POWERSHELL, SHELL } from "../../app/shell-line.ts";
import { type ClientFlags, commandForClients, whereabouts, withSmallModel } from "../client-flags.ts";
import type { ClientName } from "../launch/clients.ts";

const SHELLS = { posix: POSIX, powershell: POWERSHELL };
const NAMES: readonly ClientName[] = ["codex", "claude", "opencode", "gemini", "copilot"];

type LaunchFlags = ClientFlags & { readonly print?: boolean; readonly shell?: keyof typeof SHELLS };

export const launch = withSmallModel(commandForClients("launch"))
  .description("start Codex, Claude Code, opencode, Gemini CLI or Copilot CLI on your Cursor account")
  .usage("<client> [options] [-- arguments]")
  .addArgument(new Argument("<client>", "the client to start").choices(NAMES))
  .argument("[arguments...]", "passed on to the client")
  .option("--print", "show the settings to paste, and do not start the client")
  .addOption(
    new Option("--shell <name>", "the shell to print for (default: this system's)")
      .choices(Object.keys(SHELLS))
      .implies({ print: true }),
  )
  .showHelpAfterError("The client's own options go after --, as in: caretgate launch claude -- --continue")
  .action(async (client: ClientName, args: string[], flags: LaunchFlags) => {
    const { model = "auto", smallModel, print, shell } = flags;
    const request = { client, model, smallModel, args, options: givenOptions() };
    const settings = whereabouts(flags);
    const { launchClient, printLaunch } = await import("../launch/launch.ts");
    if (print) await printLaunch(request, settings, shell ? SHELLS[shell] : SHELL);
    else process.exit(await launchClient(request, settings));
  });

/** The options to repeat in advice, which adds the folder's by itself. */
function givenOptions(): string[] {
  return launch.options
    .filter(({ long }) => long !== "--data-dir" && long !== "--config")
    .flatMap((option) => {
      const value: unknown = launch.getOptionValue(option.attributeName());
      return value === undefined ? [] : [`--${option.name()}`, ...(typeof value === "string" ? [value] : [])];
    });
}
