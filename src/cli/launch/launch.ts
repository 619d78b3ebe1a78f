import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { originOf } from "../../app/address.ts";
import { gatewayKey } from "../../app/gateway-key.ts";
import type { Settings } from "../../app/settings/table.ts";
import { failure } from "../../core/failure.ts";
import { claude } from "./claude.ts";
import type { Target } from "./client.ts";
import { codex } from "./codex.ts";
import { opencode } from "./opencode.ts";
import { pasteable } from "./print.ts";
import { runClient } from "./run.ts";
import { isGatewayAt, targetAt } from "./target.ts";

const CLIENTS = { codex, claude, opencode };

/** Closing tells Cursor about the cancelled runs. A dead network must not hold up the exit for longer than this. */
const CLOSE_DEADLINE_MS = 3000;

export interface Launch {
  readonly client: keyof typeof CLIENTS;
  readonly model: string;
  /** The user's own arguments for the client. */
  readonly args: readonly string[];
}

/** Resolves with the client's exit status. */
export async function launchClient({ client, model, args }: Launch, settings: Settings): Promise<number> {
  const key = gatewayKey(settings.dataDir);
  const run = async (url: string): Promise<number> =>
    runClient(CLIENTS[client], await targetAt(url, key, model), key.value, args);

  // A gateway that is already running may spend the account's allowance, which a demo promises not to do.
  const url = originOf(settings.host, settings.port);
  if (!settings.demo && settings.port !== 0 && (await isGatewayAt(url))) return run(url);

  // This gateway shares the client's terminal, so it logs only errors, and to a file.
  const { startGateway } = await import("../../app/wiring.ts");
  const log = new LogFile(join(settings.dataDir, "launch.log"));
  const logLevel = settings.logLevel === "silent" ? "silent" : "error";
  const gateway = await startGateway({ ...settings, host: "127.0.0.1", port: 0, logLevel }, log, "private");
  try {
    return await run(gateway.url);
  } finally {
    await Promise.race([gateway.close(), setTimeout(CLOSE_DEADLINE_MS)]);
    if (log.isUsed) console.error(`caretgate: the gateway logged errors in ${log.path}`);
  }
}

/** A log's destination. The file is made by the first line. */
class LogFile {
  readonly path: string;
  isUsed = false;

  constructor(path: string) {
    this.path = path;
  }

  write(line: string): void {
    try {
      appendFileSync(this.path, line, { mode: 0o600 });
      this.isUsed = true;
    } catch {
      process.stderr.write(line);
    }
  }
}

export async function printLaunch({ client, model, args }: Launch, settings: Settings): Promise<void> {
  if (settings.demo) console.error("These lines use whichever gateway is running. For the demo, start it with --demo.");
  if (settings.port === 0) throw failure("--print needs the port that the gateway will listen on, not 0.");
  const key = gatewayKey(settings.dataDir);
  const url = originOf(settings.host, settings.port);
  const isRunning = await isGatewayAt(url);
  const target = isRunning ? await targetAt(url, key, model) : await targetFromCatalog(url, model, settings);
  if (!isRunning) console.error(`No gateway is running at ${url}. Start \`caretgate serve\` before you use this.`);
  console.log(pasteable(CLIENTS[client], target, { key, folder: join(settings.dataDir, "clients"), args }));
}

async function targetFromCatalog(url: string, model: string, settings: Settings): Promise<Target> {
  const { openUpstream } = await import("../../app/upstream.ts");
  const upstream = await openUpstream(settings);
  try {
    return { url, model, contextWindow: upstream.catalog.windowOf(await upstream.catalog.choose(model)).size };
  } finally {
    await upstream.close();
  }
}
