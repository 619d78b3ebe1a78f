// The gateways that are running on a data folder. Each keeps a record in `running/`, and holds a lock beside it. The
// lock tells a live record from one that a crash left behind, since a process id or a port may have been reused.
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { isLocked, takeLock } from "../cluster/file-lock.ts";
import { hasCode, systemFailure } from "../core/failure.ts";

/**
 * How a gateway was started: by `start`, by the system's service manager, by `serve` or `demo`, or by `launch`. A
 * private gateway is there for one client, and ends with it.
 */
export type Mode = "background" | "service" | "foreground" | "private";

export interface GatewayRecord {
  readonly id: string;
  readonly mode: Mode;
  /** The origin at which a client on this machine reaches it, without `/v1`. */
  readonly url: string;
  readonly pid: number;
  /** Where `pid` means this process. See `thisMachine`. */
  readonly machine: string;
  readonly version: string;
  readonly backend: string;
  readonly demo: boolean;
  /** In ISO 8601. */
  readonly startedAt: string;
}

const PREFERENCE: readonly Mode[] = ["service", "background", "foreground", "private"];

/** The live gateways of a data folder. Those that last longest come first, so private ones are last. */
export function runningGateways(dataDir: string): GatewayRecord[] {
  const rank = ({ mode }: GatewayRecord): number => PREFERENCE.indexOf(mode);
  return recordedIds(dataDir)
    .filter((id) => isRunning(dataDir, id))
    .flatMap((id) => readRecord(dataDir, id) ?? [])
    .sort((a, b) => rank(a) - rank(b) || a.startedAt.localeCompare(b.startedAt));
}

export function portOf({ url }: GatewayRecord): number {
  return Number(url.slice(url.lastIndexOf(":") + 1));
}

/** Tells apart the machines and containers that may share a data folder, each with process ids of its own. */
export function thisMachine(): string {
  const namespace = "/proc/self/ns/pid";
  return existsSync(namespace) ? `${hostname()} ${readlinkSync(namespace)}` : hostname();
}

export function isRecorded(dataDir: string, id: string): boolean {
  return existsSync(fileOf(dataDir, id, "json"));
}

export function isRunning(dataDir: string, id: string): boolean {
  return isLocked(fileOf(dataDir, id, "lock"));
}

/** Records a gateway of this process, and clears away stale records. Gives the function that withdraws the record. */
export function recordGateway(
  dataDir: string,
  gateway: Omit<GatewayRecord, "pid" | "machine" | "startedAt">,
): () => void {
  const { id } = gateway;
  const record: GatewayRecord = {
    ...gateway,
    pid: process.pid,
    machine: thisMachine(),
    startedAt: new Date().toISOString(),
  };
  mkdirSync(join(dataDir, "running"), { recursive: true, mode: 0o700 });
  for (const other of recordedIds(dataDir)) if (!isRunning(dataDir, other)) forget(dataDir, other);

  // The lock comes first, or another gateway could take the record for a stale one.
  const lock = takeLock(fileOf(dataDir, id, "lock"));
  writeFileSync(fileOf(dataDir, id, "draft"), `${JSON.stringify(record, null, 2)}\n`, { mode: 0o600 });
  renameSync(fileOf(dataDir, id, "draft"), fileOf(dataDir, id, "json"));
  return () => {
    lock?.release();
    forget(dataDir, id);
  };
}

/** Asks by a file, because Windows has no signal that lets a process clean up. */
export function requestStop(dataDir: string, id: string): void {
  const file = fileOf(dataDir, id, "stop");
  try {
    writeFileSync(file, "");
  } catch (caught) {
    // Windows refuses the name of a file that is being removed.
    if (!hasCode(caught, "EPERM")) throw systemFailure(`write ${file}`, caught);
  }
}

export function isStopRequested(dataDir: string, id: string): boolean {
  return existsSync(fileOf(dataDir, id, "stop"));
}

/** Says whether a stop has been requested. Taking the request shows its maker that the gateway is not stuck. */
export function takeStopRequest(dataDir: string, id: string): boolean {
  if (!isStopRequested(dataDir, id)) return false;
  discard(fileOf(dataDir, id, "stop"));
  return true;
}

/** Removes the files of a gateway that has ended. */
export function forget(dataDir: string, id: string): void {
  for (const kind of ["json", "stop", "lock"] as const) discard(fileOf(dataDir, id, kind));
}

function discard(file: string): void {
  try {
    rmSync(file);
  } catch {
    // It is gone already, or Windows keeps it while another process reads it. What is left does no harm.
  }
}

function fileOf(dataDir: string, id: string, kind: "json" | "draft" | "lock" | "stop"): string {
  return join(dataDir, "running", `${id}.${kind}`);
}

function recordedIds(dataDir: string): string[] {
  const folder = join(dataDir, "running");
  try {
    return readdirSync(folder).flatMap((name) => /^(.+)\.json$/.exec(name)?.[1] ?? []);
  } catch (caught) {
    if (hasCode(caught, "ENOENT")) return [];
    throw systemFailure(`read ${folder}`, caught);
  }
}

/** Gives nothing if the gateway has just withdrawn its record. */
function readRecord(dataDir: string, id: string): GatewayRecord | undefined {
  const file = fileOf(dataDir, id, "json");
  try {
    return JSON.parse(readFileSync(file, "utf8"));
  } catch (caught) {
    if (hasCode(caught, "ENOENT") || caught instanceof SyntaxError) return undefined;
    throw systemFailure(`read ${file}`, caught);
  }
}
