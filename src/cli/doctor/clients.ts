import { execa } from "execa";
import { whichCommand } from "which-command";
import { claude } from "../launch/claude.ts";
import type { Client } from "../launch/client.ts";
import { codex } from "../launch/codex.ts";
import { withheld } from "../launch/environment.ts";
import { opencode } from "../launch/opencode.ts";
import { attempt, type Finding, note, type Outcome, ok } from "./finding.ts";

const CLIENTS = { Codex: codex, "Claude Code": claude, opencode };
const VERSION_MS = 15_000;

export function checkClients(): Promise<Finding[]> {
  return Promise.all(
    Object.entries(CLIENTS).map(async ([check, client]) => {
      const reinstall = `Reinstall it with: npm install -g ${client.package}`;
      return { check, ...(await attempt("is installed, but gives no version", reinstall, () => versionOf(client))) };
    }),
  );
}

async function versionOf(client: Client): Promise<Outcome> {
  // On Windows the command interpreter reports a missing program, with the status of any other failure.
  if (!(await whichCommand(client.command))) return note("not installed");
  const env = Object.fromEntries(withheld(client).map((name) => [name, undefined]));
  const options = { env, stdin: "ignore", timeout: VERSION_MS, killSignal: "SIGKILL", reject: false } as const;
  const { failed, shortMessage, stdout } = await execa(client.command, ["--version"], options);
  if (failed) throw new Error(shortMessage);
  const version = /(?<![\d.])\d+\.\d+\.\d+(?!\.?\d)/.exec(stdout)?.[0];
  if (!version) throw new Error(`"${client.command} --version" printed none.`);
  return ok(version);
}
