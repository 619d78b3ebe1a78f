import type { Flags } from "../../app/settings/load.ts";
import { SERVE_FLAGS } from "../background/flags.ts";
import { commandWithSettings } from "../command.ts";

export const restart = commandWithSettings("restart", SERVE_FLAGS)
  .description("stop the gateway in the background, and start it with the same flags")
  .action(async (flags: Flags) => (await import("../background/control.ts")).restart(flags));
