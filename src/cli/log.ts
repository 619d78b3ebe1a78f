import { type Logger, pino } from "pino";
import type { Settings } from "./settings/table.ts";

export function createLog({ logLevel }: Settings): Logger {
  return pino({ level: logLevel }, process.stderr);
}
