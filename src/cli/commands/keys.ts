import { Command } from "commander";
import { type Flags, loadSettings } from "../../app/settings/load.ts";
import { withAllowances } from "../allowance-options.ts";
import { commandWithSettings } from "../command.ts";
import type { KeyFlags } from "../named-keys.ts";

function subcommand(action: "add" | "list" | "update" | "remove", description: string): Command {
  const command = commandWithSettings(action, ["databaseUrl"]).description(description);
  if (action === "list") command.option("--user <name>", "only this person's keys").option("--json", "print JSON");
  else command.argument("<name>").option("--user <name>", "the person whose key it is (default: the owner)");
  return command.action(async () => {
    const { dataDir, databaseUrl, config, ...flags } = command.opts<Flags & KeyFlags>();
    const [keys, { openStore }] = await Promise.all([import("../named-keys.ts"), import("../../app/storage.ts")]);
    const store = await openStore(loadSettings({ dataDir, databaseUrl, config }));
    await keys[action](store, flags, command.args[0]?.toLowerCase() ?? "").finally(() => store.close());
  });
}

function withLimits(command: Command): Command {
  return withAllowances(command).option(
    "--expires <when>",
    "a date such as 2027-01-31, a time from now such as 30d, or never",
  );
}

export const keys = new Command("keys")
  .description("give each of your tools a key and a budget of its own")
  .addCommand(withLimits(subcommand("add", "make a named key, and print it once")))
  .addCommand(subcommand("list", "list named keys, their limits and what they have spent"))
  .addCommand(withLimits(subcommand("update", "change a key's limits")))
  .addCommand(subcommand("remove", "remove a key, which stops working at once"));
