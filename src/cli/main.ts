import { Command } from "commander";
import { manifest } from "../app/manifest.ts";
import { SHELL } from "../app/shell-line.ts";
import { adviseWith } from "../core/advice.ts";
import { CaretgateError, explainWithoutLog } from "../core/error.ts";
import { folderArguments } from "./folder-flags.ts";

/**
 * In the order of the help. Only the command that is named is loaded. Help loads them all, so each imports what is slow
 * to load (the SDK, the server, the simulator) inside its action.
 */
const COMMANDS: Readonly<Record<string, () => Promise<Command>>> = {
  serve: async () => (await import("./commands/serve.ts")).serve,
  start: async () => (await import("./commands/start.ts")).start,
  stop: async () => (await import("./commands/stop.ts")).stop,
  restart: async () => (await import("./commands/restart.ts")).restart,
  status: async () => (await import("./commands/status.ts")).status,
  logs: async () => (await import("./commands/logs.ts")).logs,
  service: async () => (await import("./commands/service.ts")).service,
  launch: async () => (await import("./commands/launch.ts")).launch,
  exec: async () => (await import("./commands/exec.ts")).exec,
  connect: async () => (await import("./commands/connect.ts")).connect,
  disconnect: async () => (await import("./commands/disconnect.ts")).disconnect,
  demo: async () => (await import("./commands/demo.ts")).demo,
  key: async () => (await import("./commands/key.ts")).key,
  keys: async () => (await import("./commands/keys.ts")).keys,
  login: async () => (await import("./commands/login.ts")).login,
  logout: async () => (await import("./commands/logout.ts")).logout,
  models: async () => (await import("./commands/models.ts")).models,
  usage: async () => (await import("./commands/usage.ts")).usage,
  console: async () => (await import("./commands/console.ts")).openConsole,
  doctor: async () => (await import("./commands/doctor.ts")).doctor,
  users: async () => (await import("./commands/users.ts")).users,
  init: async () => (await import("./commands/init.ts")).init,
  check: async () => (await import("./commands/check.ts")).check,
  run: async () => (await import("./commands/run.ts")).run,
  acp: async () => (await import("./commands/acp.ts")).acp,
};

export async function main(): Promise<void> {
  hideExperimentalWarnings();
  const program = new Command("caretgate").description(manifest.description).version(manifest.version);
  for (const command of await commandsFor(process.argv[2])) program.addCommand(command);
  const advise = (command: Command): void =>
    adviseWith(
      folderArguments(command.opts())
        .map((word) => (word.startsWith("--") ? word : SHELL.quote(word)))
        .join(" "),
    );
  program.hook("preAction", (_program, command) => advise(command));

  try {
    if (process.argv.length === 2 && process.stdin.isTTY) {
      advise(program);
      if (await (await import("./welcome.ts")).welcome()) return;
    }
    await program.parseAsync();
  } catch (caught) {
    // Anything else is a bug, and deserves its stack trace.
    if (!(caught instanceof CaretgateError)) throw caught;
    program.error(`caretgate: ${explainWithoutLog(caught)}`);
  }
}

function commandsFor(firstArgument = ""): Promise<Command[]> {
  if (["--version", "-V"].includes(firstArgument)) return Promise.resolve([]);
  const all = Object.entries(COMMANDS);
  const named = all.filter(([name]) => name === firstArgument);
  return Promise.all((named.length > 0 ? named : all).map(([, load]) => load()));
}

/** Node 22 and 24 call SQLite and type stripping experimental, which is nothing that the user can act on. */
function hideExperimentalWarnings(): void {
  const printers = process.listeners("warning");
  process.removeAllListeners("warning").on("warning", (warning) => {
    if (!/^(SQLite|stripTypeScriptTypes) is an experimental/.test(warning.message))
      for (const print of printers) print(warning);
  });
}
