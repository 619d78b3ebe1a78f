import { Command } from "commander";
import { manifest } from "../app/manifest.ts";
import { CaretgateError, explainWithoutLog } from "../core/error.ts";
import { check } from "./commands/check.ts";
import { openConsole } from "./commands/console.ts";
import { demo } from "./commands/demo.ts";
import { doctor } from "./commands/doctor.ts";
import { init } from "./commands/init.ts";
import { key } from "./commands/key.ts";
import { launch } from "./commands/launch.ts";
import { login } from "./commands/login.ts";
import { logout } from "./commands/logout.ts";
import { models } from "./commands/models.ts";
import { run } from "./commands/run.ts";
import { serve } from "./commands/serve.ts";
import { usage } from "./commands/usage.ts";
import { users } from "./commands/users.ts";

/** Each imports what is slow to load (the SDK, the server, the simulator) inside its action, so that help is quick. */
const COMMANDS = [serve, launch, demo, key, login, logout, models, usage, openConsole, doctor, users, init, check, run];

export async function main(): Promise<void> {
  hideSqliteWarning();
  const program = new Command("caretgate").description(manifest.description).version(manifest.version);
  for (const command of COMMANDS) program.addCommand(command);

  try {
    await program.parseAsync();
  } catch (caught) {
    // Anything else is a bug, and deserves its stack trace.
    if (!(caught instanceof CaretgateError)) throw caught;
    program.error(`caretgate: ${explainWithoutLog(caught)}`);
  }
}

/** Node 22 and 24 call `node:sqlite` experimental on every start, which is nothing that the user can act on. */
function hideSqliteWarning(): void {
  const printers = process.listeners("warning");
  process.removeAllListeners("warning").on("warning", (warning) => {
    if (!warning.message.startsWith("SQLite is an experimental")) for (const print of printers) print(warning);
  });
}
