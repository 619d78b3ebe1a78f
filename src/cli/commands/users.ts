import { Command, Option } from "commander";
import { type Flags, loadSettings } from "../../app/settings/load.ts";
import { withAllowances } from "../allowance-options.ts";
import { commandWithSettings } from "../command.ts";
import type { PersonFlags } from "../people.ts";

type Action = "add" | "list" | "update" | "remove" | "rotateKey" | "setCursorKey";

function subcommand(name: string, action: Action, description: string): Command {
  const command = commandWithSettings(name, ["databaseUrl"]).description(description);
  if (action !== "list") command.argument("<name>");
  return command.action(async () => {
    const { dataDir, databaseUrl, config, ...allowances } = command.opts<Flags & PersonFlags>();
    const [people, { nameOfDatabase, openStore }] = await Promise.all([
      import("../people.ts"),
      import("../../app/storage.ts"),
    ]);
    const settings = loadSettings({ dataDir, databaseUrl, config });
    const store = await openStore(settings);
    // With the wrong folder or URL, a change would succeed, and mean nothing to the server.
    if (action === "add") console.error(`Using the database ${nameOfDatabase(settings)}.`);
    await people[action](store.users, command.args[0]?.toLowerCase() ?? "", allowances).finally(() => store.close());
  });
}

function withRole(command: Command): Command {
  const role = new Option("--role <role>", "what they may do (default: member)").choices(["admin", "member"]);
  return withAllowances(command.addOption(role));
}

export const users = new Command("users")
  .description("manage the people who share this gateway")
  .addCommand(withRole(subcommand("add", "add", "add a person, and print their key once; reads a piped Cursor key")))
  .addCommand(subcommand("list", "list", "list people and their allowances"))
  .addCommand(withRole(subcommand("update", "update", "change a person's allowances")))
  .addCommand(subcommand("remove", "remove", "remove a person, their sessions and their stored conversations"))
  .addCommand(subcommand("rotate-key", "rotateKey", "replace a person's key, and print the new one once"))
  .addCommand(subcommand("set-cursor-key", "setCursorKey", "read a person's Cursor key from standard input"));
