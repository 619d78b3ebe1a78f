import { Command } from "commander";
import { flagOf, SETTINGS, type Setting, type SettingName } from "../app/settings/table.ts";
import { wholeNumber } from "../app/settings/values.ts";
import { failure } from "../core/failure.ts";
import { withFolderFlags } from "./folder-flags.ts";

type FlagName = { [Name in SettingName]: (typeof SETTINGS)[Name] extends { flag: object } ? Name : never }[SettingName];

/** A command with flags for these settings, `--data-dir` and `--config`. Its action gives them to `loadSettings`. */
export function commandWithSettings(name: string, settings: readonly FlagName[] = []): Command {
  const command = new Command(name);
  for (const setting of settings) {
    const { argument, help }: NonNullable<Setting["flag"]> = SETTINGS[setting].flag;
    // Commander is not given the default, or it would beat the environment and the file.
    const { initial } = SETTINGS[setting];
    if (argument) command.option(`${flagOf(setting)} <${argument}>`, initial ? `${help} (default: ${initial})` : help);
    else command.option(flagOf(setting), help);
  }
  return withFolderFlags(command);
}

export function wholeNumberOf(flag: string, given: string): number {
  const { schema, allowed } = wholeNumber(0);
  const parsed = schema.safeParse(given);
  if (!parsed.success) throw failure(`${flag} must be ${allowed}, not "${given}".`);
  return parsed.data;
}
