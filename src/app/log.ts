import { type Logger, pino } from "pino";
import type { Settings } from "./settings/table.ts";

/** Writes to standard error: readable lines on a terminal, and JSON elsewhere. */
export async function createLog({ logLevel: level }: Settings): Promise<Logger> {
  if (!process.stderr.isTTY) return pino({ level }, process.stderr);
  const { build } = await import("pino-pretty");
  const options = { destination: process.stderr, sync: true, singleLine: true, translateTime: "SYS:HH:MM:ss" };
  return pino({ level, base: undefined }, build(options));
}
