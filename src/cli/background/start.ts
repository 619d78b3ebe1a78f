import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { homedir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { ensureDataDir } from "../../app/data-dir.ts";
import { backgroundLog } from "../../app/log-file.ts";
import type { GatewayRecord } from "../../app/running.ts";
import { isLocked } from "../../cluster/file-lock.ts";
import { commandLine } from "../../core/advice.ts";
import { failure, systemFailure } from "../../core/failure.ts";
import { entryFile } from "../../core/package-files.ts";
import type { Invocation } from "./flags.ts";
import { LogReader } from "./log-reader.ts";
import { backgroundGateway, backgroundLock } from "./state.ts";

const BIN = entryFile("cli/bin");

const POLL_MS = 50;
const PATIENCE_MS = 120_000;

/** Starts `serve` in a process that outlives this one and its terminal. */
export async function spawnGateway(dataDir: string, mode: string, { args, env }: Invocation): Promise<ChildProcess> {
  const log = openLog(dataDir);
  try {
    const child = spawn(process.execPath, [BIN, "serve", "--mode", mode, ...args], {
      // The caller's folder may be deleted or unmounted later.
      cwd: homedir(),
      env,
      detached: true,
      windowsHide: true,
      stdio: ["ignore", log, log],
    });
    await once(child, "spawn");
    child.unref();
    return child;
  } catch (caught) {
    throw systemFailure(`start the gateway in ${homedir()}`, caught);
  } finally {
    closeSync(log);
  }
}

/** Makes the log, owner-only, if there is none. Gives a descriptor that appends to it. */
export function openLog(dataDir: string): number {
  ensureDataDir(dataDir);
  const { path } = backgroundLog(dataDir);
  try {
    return openSync(path, "a", 0o600);
  } catch (caught) {
    throw systemFailure(`write ${path}`, caught);
  }
}

/**
 * Calls `begin`, and resolves once the folder's background gateway serves, whoever started it. Otherwise it fails with
 * what that gateway printed. `begin` gives the process, unless it is a service manager's.
 */
export async function untilServing(
  dataDir: string,
  begin: () => Promise<ChildProcess | undefined>,
): Promise<GatewayRecord> {
  const log = LogReader.fromEnd(backgroundLog(dataDir));
  // Lines of JSON are the log proper. The rest is what the gateway would have said on a terminal.
  const printed = (): string[] => [...new Set(log.read().filter((line) => line && !line.startsWith("{")))];
  const child = await begin();

  let hasBegun = false;
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(POLL_MS)) {
    const gateway = backgroundGateway(dataDir);
    if (gateway) {
      for (const line of printed()) console.error(line);
      return gateway;
    }
    const isStarting = isLocked(backgroundLock(dataDir));
    hasBegun ||= isStarting;
    const hasEnded = child ? (child.exitCode ?? child.signalCode) !== null : hasBegun;
    if (hasEnded && !isStarting) throw failure(reasonIn(printed()) || "The gateway ended as it started.");
  }
  const reason = reasonIn(printed());
  throw reason ? failure(reason) : stillStarting();
}

/** Waits for a gateway that is starting, and so has no record yet, to serve or to fail. */
export async function untilSettled(dataDir: string): Promise<void> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(POLL_MS))
    if (!isLocked(backgroundLock(dataDir)) || backgroundGateway(dataDir)) return;
  throw stillStarting();
}

function stillStarting(): Error {
  return failure(`The gateway is not serving after ${PATIENCE_MS / 1000} s. See \`${commandLine("logs")}\`.`);
}

function reasonIn(lines: readonly string[]): string {
  return lines.join("\n").replace(/^caretgate: /, "");
}
