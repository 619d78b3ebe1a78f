import { constants } from "node:os";
import { execa } from "execa";
import { whichCommand } from "which-command";
import { failure, systemFailure } from "../../core/failure.ts";

/** Looks before starting, since on Windows a missing command is only a status of 1 from cmd.exe. */
export async function requireProgram(command: string, remedy = ""): Promise<void> {
  if (await whichCommand(command)) return;
  const problem = /[\\/]/.test(command) ? "is not a program that can be run" : "is not on the PATH";
  throw failure(`${command} ${problem}. ${remedy}`.trimEnd());
}

/** Runs a program on this terminal, and resolves with its exit status as a shell would report it. */
export async function runProgram(
  command: string,
  args: readonly string[],
  env: Readonly<Record<string, string>>,
  withheld: readonly string[],
): Promise<number> {
  // The terminal sends these to the program as well, which decides what they mean.
  for (const signal of ["SIGINT", "SIGQUIT"] as const) process.on(signal, () => {});
  for (const signal of ["SIGTERM", "SIGHUP"] as const) process.on(signal, () => child.kill(signal));
  const child = execa(command, args, {
    env: { ...Object.fromEntries(withheld.map((name) => [name, undefined])), ...env },
    stdio: "inherit",
    reject: false,
    forceKillAfterDelay: false,
  });

  const { exitCode, signal, cause } = await child;
  if (signal) return 128 + constants.signals[signal];
  if (exitCode !== undefined) return exitCode;
  throw systemFailure(`start ${command}`, cause);
}
