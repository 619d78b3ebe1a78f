import { type DestinationStream, type Logger, pino } from "pino";
import { onStrayFailure } from "../files/user-code.ts";
import type { Settings } from "./settings/table.ts";

/** Makes the process's log, which also gets the failures that users' code leaves unhandled. */
export async function createLog({ logLevel: level }: Settings, destination?: DestinationStream): Promise<Logger> {
  const log = destination ? pino({ level }, destination) : await onStandardError(level);
  onStrayFailure((details, message) => log.error(details, message));
  return log;
}

/** Readable lines on a terminal, and JSON elsewhere. */
async function onStandardError(level: Settings["logLevel"]): Promise<Logger> {
  if (!process.stderr.isTTY) return pino({ level }, process.stderr);
  const { build } = await import("pino-pretty");
  const options = { destination: process.stderr, sync: true, singleLine: true, translateTime: "SYS:HH:MM:ss" };
  return pino({ level, base: undefined }, build(options));
}
