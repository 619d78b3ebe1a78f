import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { GatewayKey } from "../../app/gateway-key.ts";
import { SHELL, type Shell } from "../../app/shell-line.ts";
import { commandLine } from "../../core/advice.ts";
import { failure, systemFailure } from "../../core/failure.ts";
import { connectedClients } from "../connect/connections.ts";
import type { Client, Target } from "./client.ts";
import { CLIENTS, type ClientName } from "./clients.ts";
import { variables, withheld } from "./environment.ts";
import type { Wanted } from "./offer.ts";
import { pasteable } from "./print.ts";
import { keyForClient } from "./program-key.ts";
import { requireProgram, runProgram } from "./run.ts";
import { guardSavedChoice } from "./saved-choice.ts";
import { findGateway, startLine, targetAt, targetFromCatalog, type Whereabouts } from "./target.ts";
import { withGateway } from "./with-gateway.ts";

export interface Launch extends Wanted {
  readonly client: ClientName;
  /** The user's own arguments for the client. */
  readonly args: readonly string[];
  /** The options that were given to `launch`, but for its folder's. */
  readonly options: readonly string[];
}

/** Resolves with the client's exit status. */
export async function launchClient(launch: Launch, settings: Whereabouts): Promise<number> {
  const client = CLIENTS[launch.client];
  await requireProgram(client.command, `Install it with: npm install -g ${client.package}`);
  // The client may be connected while the session lasts.
  const isConnected = (): boolean => connectedClients(settings.dataDir).some((name) => name === launch.client);

  const status = await withGateway(settings, async (url) => {
    const key = await keyForClient(launch.client, { url, isRunning: true }, settings);
    const target = await targetAt(url, key, launch, settings);
    const choice = isConnected() ? undefined : guardSavedChoice(client, target, settings.dataDir);
    try {
      return await runClient(client, target, key, launch.args);
    } finally {
      if (!isConnected()) choice?.restore();
      choice?.release();
    }
  });
  // The client's own advice names its plain command, which would take the session to its vendor.
  if (process.stderr.isTTY && !isConnected()) {
    const again = commandLine(SHELL.line("launch", launch.client, ...launch.options));
    const resume = SHELL.line("caretgate", "--", ...client.resume).replace("caretgate", again);
    console.error(`To resume through Caretgate: ${resume}`);
  }
  return status;
}

async function runClient(client: Client, target: Target, key: GatewayKey, args: readonly string[]): Promise<number> {
  const folder = temporaryFolder();
  try {
    const setup = client.setup(target, folder);
    for (const [path, json] of Object.entries(setup.files)) writeFileSync(path, JSON.stringify(json), { mode: 0o600 });
    const loan = client.lend?.(target, folder, key.value);
    const env = { ...variables(setup.env, target.url), ...loan?.env, [client.keyVariable]: key.value };
    return await runProgram(client.command, [...setup.args, ...args], env, withheld(client, key)).finally(loan?.end);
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

export async function printLaunch(launch: Launch, settings: Whereabouts, shell: Shell): Promise<void> {
  if (settings.demo) console.error("These lines use whichever gateway is running. For the demo, start it with --demo.");
  if (settings.port === 0) throw failure("--print needs the port that the gateway will listen on, not 0.");
  const client = CLIENTS[launch.client];
  const { url, isRunning } = await findGateway(settings);
  const key = await keyForClient(launch.client, { url, isRunning }, settings);
  const target = await (isRunning ? targetAt(url, key, launch, settings) : targetFromCatalog(url, launch, settings));
  if (!isRunning)
    console.error(`No gateway is running at ${url}. Run \`${startLine("start", settings)}\` before you use this.`);
  if (launch.client === "gemini") {
    const remedy = `\`${commandLine(`connect ${launch.client}`)}\` writes them`;
    console.error(`${client.title} also needs settings that no variable can carry, such as how to sign in: ${remedy}.`);
  }
  console.log(pasteable(client, target, { key, folder: join(settings.dataDir, "clients"), args: launch.args, shell }));
}
