import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Command } from "commander";
import { backgroundLog } from "../../app/log-file.ts";
import { type FolderFlags, locateDataDir } from "../../app/settings/locate.ts";
import { commandLine } from "../../core/advice.ts";
import { hasCode } from "../../core/failure.ts";
import { LogReader } from "../background/log-reader.ts";
import { wholeNumberOf } from "../command.ts";
import { withFolderFlags } from "../folder-flags.ts";

const POLL_MS = 200;

export const logs = withFolderFlags(new Command("logs"))
  .description("print the log of the gateway in the background")
  .option("-f, --follow", "keep printing lines as they come")
  .option("-n, --lines <count>", "how many of the latest lines to print", "100")
  .action(async ({ follow, lines, ...flags }: FolderFlags & { follow?: true; lines: string }) => {
    const count = wholeNumberOf("--lines", lines);
    const log = backgroundLog(await locateDataDir(flags));
    const print = await printer();
    const reader = LogReader.fromStart(log);
    const earlier = reader.read();
    if (earlier.length === 0) console.error(`Nothing is in ${log.path} yet. \`${commandLine("start")}\` logs there.`);
    await print(earlier.slice(Math.max(earlier.length - count, 0)));
    while (follow) {
      await sleep(POLL_MS);
      await print(reader.read());
    }
  });

/** Prints readable lines on a terminal, and the log's own JSON elsewhere. */
async function printer(): Promise<(lines: readonly string[]) => Promise<void>> {
  const { stdout } = process;
  const options = { singleLine: true, translateTime: "SYS:yyyy-mm-dd HH:MM:ss", ignore: "pid,hostname" };
  const format = stdout.isTTY ? (await import("pino-pretty")).prettyFactory(options) : (line: string) => `${line}\n`;
  // As in `caretgate logs | head`.
  stdout.on("error", (error) => process.exit(hasCode(error, "EPIPE") ? 0 : 1));
  return async (lines) => {
    if (lines.length > 0 && !stdout.write(lines.map((line) => format(line)).join(""))) await once(stdout, "drain");
  };
}
