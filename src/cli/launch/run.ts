import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { failure, systemFailure } from "../../core/failure.ts";
import type { Client, Target } from "./client.ts";
import { variables, withheld } from "./environment.ts";

/** Runs the client on this terminal, and resolves with its exit status as a shell would report it. */
export async function runClient(client: Client, target: Target, key: string, args: readonly string[]): Promise<number> {
  const folder = temporaryFolder();
  try {
    const setup = client.setup(target, folder);
    for (const [path, json] of Object.entries(setup.files)) writeFileSync(path, JSON.stringify(json), { mode: 0o600 });
    const unset = Object.fromEntries(withheld(client).map((name) => [name, undefined]));
    const env = { ...unset, ...variables(setup, target), [client.keyVariable]: key };

    // The terminal sends these to the client as well, which decides what they mean.
    for (const signal of ["SIGINT", "SIGQUIT"] as const) process.on(signal, () => {});
    for (const signal of ["SIGTERM", "SIGHUP"] as const) process.on(signal, () => child.kill(signal));
    const child = execa(client.command, [...setup.args, ...args], {
      env,
      stdio: "inherit",
      reject: false,
      forceKillAfterDelay: false,
    });

    const { exitCode, signal, code, cause } = await child;
    if (signal) return 128 + constants.signals[signal];
    if (exitCode !== undefined) return exitCode;
    if (code !== "ENOENT") throw systemFailure(`start ${client.command}`, cause);
    throw failure(`${client.command} is not on the PATH. Install it with: npm install -g ${client.package}`);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Makes a temporary folder that only its owner can enter. */
function temporaryFolder(): string {
  try {
    return mkdtempSync(join(tmpdir(), "caretgate-launch-"));
  } catch (caught) {
    throw systemFailure(`make a folder in ${tmpdir()}`, caught);
  }
}
