// The flags of the commands that point a client at the gateway.
import type { Command } from "commander";
import { type Flags, loadSettings } from "../app/settings/load.ts";
import { commandWithSettings } from "./command.ts";
import type { Whereabouts } from "./launch/target.ts";

export type ClientFlags = Flags & { readonly model?: string; readonly smallModel?: string };

export function commandForClients(name: string): Command {
  return commandWithSettings(name, ["port", "host", "backend", "http1", "demo"]).option(
    "--model <name>",
    "the model to use (default: auto)",
  );
}

export function withSmallModel(command: Command): Command {
  return command.option("--small-model <name>", "the model for titles and light subagents (default: the same)");
}

export function whereabouts(flags: Flags): Whereabouts {
  return { ...loadSettings(flags), isAddressGiven: flags.port !== undefined || flags.host !== undefined };
}
