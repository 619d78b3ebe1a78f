import { Option } from "commander";
import type { Flags } from "../../app/settings/load.ts";
import { SERVE_FLAGS } from "../background/flags.ts";
import { commandWithSettings } from "../command.ts";

export const start = commandWithSettings("start", SERVE_FLAGS)
  .description("run the gateway in the background")
  .addOption(new Option("--scheduled").hideHelp())
  .action(async ({ scheduled, ...flags }: Flags & { scheduled?: true }) => {
    const control = await import("../background/control.ts");
    await (scheduled ? control.startForScheduler(flags) : control.start(flags));
  });
