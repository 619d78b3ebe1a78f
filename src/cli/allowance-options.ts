import type { Command } from "commander";

/** The flags for what a person or a named key may use. `allowances.ts` reads them. */
export function withAllowances(command: Command): Command {
  return command
    .option("--models <list>", "the only models that may be used, with commas between, or any")
    .option("--agents <list>", "the hosted agents that may be used, or none (the default)")
    .option("--rate-limit <number>", "requests a minute, or 0 for no limit")
    .option("--daily-tokens <number>", "tokens a day, or 0 for no budget of its own")
    .option("--daily-dollars <amount>", "US dollars a day at list price, or 0 for no budget of its own")
    .option("--monthly-dollars <amount>", "the same for a calendar month");
}
