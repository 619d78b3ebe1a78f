import { type Flags, loadSettings } from "../../app/settings/load.ts";
import { commandWithSettings } from "../command.ts";
import { showExchange } from "../demo-exchange.ts";
import { serveUntilStopped } from "../lifetime.ts";
import { banner } from "../output/banner.ts";

export const demo = commandWithSettings("demo", ["port", "host"])
  .description("show a tool call on a simulated model, then keep serving it")
  .action(async (flags: Flags) => {
    // Request logs would break up the streamed text.
    const settings = loadSettings({ ...flags, demo: true }, { CARETGATE_LOG_LEVEL: "warn", ...process.env });
    await serveUntilStopped(settings, {
      async onListening(gateway) {
        await showExchange(gateway);
        console.log(banner(gateway, settings));
      },
    });
  });
