/**
 * The process that runs a session's commands, inside its sandbox if it has one, so that they share their processes and
 * their loopback. When its standard input closes, as it does however the gateway ends, it ends all that they started.
 * It imports only Node's own modules.
 */
import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { constants } from "node:os";
import { createInterface } from "node:readline";
import type { Duplex, Readable } from "node:stream";
import { setImmediate as nextPoll, setTimeout as sleep } from "node:timers/promises";
import type { Bridge, FrameKind, Order, Setup } from "./messages.ts";

const IS_WINDOWS = process.platform === "win32";
/** The path of Bash or PowerShell, and the text in every command's environment by which its processes are found. */
const [SHELL = "", MARK = ""] = process.argv.slice(2);
/**
 * Reads earlier exports and the command from descriptor 3, where no limit on arguments holds, and afterwards writes the
 * exports back. The command is on the first line, so that its errors have its own line numbers.
 */
const BASH = `IFS= read -rd '' -u3 __exports; IFS= read -rd '' -u3 __command; eval "$__exports"; eval "$__command" 3>&-
__status=$?; { set +x; unset PWD OLDPWD SHLVL; export -p >&3; } 2>/dev/null; exit $__status`;
/** The same from standard input. PowerShell's own status would be only 0 or 1. */
const POWERSHELL = `$OutputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false)
$global:LASTEXITCODE = 0; $global:succeeded = $true
. ([ScriptBlock]::Create([IO.StreamReader]::new([Console]::OpenStandardInput()).ReadToEnd() + [char]10 + '$global:succeeded = $?')) | Out-Default
if (-not $global:succeeded) { if ($LASTEXITCODE) { exit $LASTEXITCODE } else { exit 1 } }`;
/** How long output is awaited after a command has ended, since a process in the background may hold it open. */
const LINGER_MS = 100;
const GRACE_MS = 1000;
const ORDER_MS = 10_000;
const MAX_FRAME_BYTES = 0xffff;
const CANNOT_START = 127;

const orders = new Map<string, Order>();
const arrivals = new EventEmitter();
/** The commands that run, or that left a process in their group. */
const leaders = new Set<number>();
let exported = "";
let latest: Order | undefined;

// So that an agent's `pkill node` passes it by.
process.title = "caretgate-shell";
process.on("exit", endAll);
for (const name of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(name, () => process.exit());
// The system may give the id of an empty group to another.
setInterval(() => {
  for (const leader of leaders) if (!signal(IS_WINDOWS ? leader : -leader, 0)) leaders.delete(leader);
}, GRACE_MS);

let isSetUp = false;
for await (const line of createInterface({ input: process.stdin })) {
  if (isSetUp) {
    const order: Order = JSON.parse(line);
    orders.set(order.ticket, order);
    arrivals.emit(order.ticket);
  } else await listen(JSON.parse(line));
  isSetUp = true;
}
process.exit();

async function listen({ address, env, bridges }: Setup): Promise<void> {
  const relays = createServer((relay) => void serve(relay, env).catch(() => relay.destroy())).listen(address);
  await Promise.all([once(relays, "listening"), ...bridges.map(openBridge)]);
  console.log("ready");
}

function openBridge({ host, port, path }: Bridge): Promise<unknown> {
  const server = createServer({ allowHalfOpen: true }, (inside) => {
    const outside = connect({ path, allowHalfOpen: true });
    inside.on("error", () => outside.destroy()).pipe(outside);
    outside.on("error", () => inside.destroy()).pipe(inside);
  });
  return once(server.listen(port, host), "listening");
}

async function serve(relay: Socket, env: Setup["env"]): Promise<void> {
  relay.on("error", () => {});
  const ticket = String((await once(relay, "data"))[0]);
  if (!orders.has(ticket)) await once(arrivals, ticket, { signal: AbortSignal.timeout(ORDER_MS) });
  const order = orders.get(ticket);
  if (!order || !orders.delete(ticket) || relay.destroyed) return void relay.destroy();
  const status = await run(order, env, relay).catch((caught: NodeJS.ErrnoException) => {
    send(relay, 2, Buffer.from(`Cannot start a shell in ${order.cwd} (${caught.code}).\n`));
    return CANNOT_START;
  });
  send(relay, 0, Buffer.from(String(status)));
  relay.end();
}

async function run(order: Order, env: Setup["env"], relay: Socket): Promise<number> {
  const child = start(order, env);
  const { pid } = child;
  if (pid === undefined) throw (await once(child, "error"))[0];
  leaders.add(pid);
  if (order.sharesExports) latest = order;
  const stop = (): void => {
    endTree(pid, "SIGTERM");
    setTimeout(() => leaders.has(pid) && endTree(pid, "SIGKILL"), GRACE_MS);
  };
  relay.on("close", stop);

  let isRunning = true;
  const outputs = [child.stdout, child.stderr] as Readable[];
  const resume = (): void => {
    for (const output of outputs) output.resume();
  };
  relay.on("drain", resume).on("close", resume);
  for (const [index, output] of outputs.entries()) {
    // It is read for as long as it is open, or a process in the background would die of a broken pipe.
    output.on("data", (chunk: Buffer) => {
      if (relay.writable && !send(relay, index === 0 ? 1 : 2, chunk) && isRunning) output.pause();
    });
  }
  const exports: Buffer[] = [];
  child.stdio[3]?.on("data", (chunk: Buffer) => exports.push(chunk));

  const closed = new Promise((resolve) => child.on("close", resolve));
  const [code, cause] = (await once(child, "exit")) as [number | null, NodeJS.Signals];
  isRunning = false;
  relay.off("close", stop);
  resume();
  await Promise.race([closed, sleep(LINGER_MS).then(nextPoll)]);
  if (latest === order && exports.length > 0) exported = Buffer.concat(exports).toString();
  return code ?? 128 + constants.signals[cause];
}

function start({ command, cwd, sharesExports }: Order, env: Setup["env"]): ChildProcess {
  if (IS_WINDOWS) {
    const child = spawn(SHELL, ["-NoProfile", "-NonInteractive", "-Command", POWERSHELL], {
      cwd,
      env,
      windowsHide: true,
    });
    child.stdin?.on("error", () => {}).end(command);
    return child;
  }
  const child = spawn(SHELL, ["--norc", "-c", BASH], {
    argv0: "bash",
    cwd,
    env,
    detached: true,
    stdio: ["ignore", "pipe", "pipe", "pipe"],
  });
  (child.stdio?.[3] as Duplex | undefined)
    ?.on("error", () => {})
    .write(`${sharesExports ? exported : ""}\0${command}\0`);
  return child;
}

/** Says whether the relay can take more. */
function send(relay: Socket, kind: FrameKind, bytes: Buffer): boolean {
  for (let start = 0; start < bytes.length; start += MAX_FRAME_BYTES) {
    const body = bytes.subarray(start, start + MAX_FRAME_BYTES);
    relay.write(Buffer.concat([Buffer.of(kind, body.length >> 8, body.length & 0xff), body]));
  }
  return !relay.writableNeedDrain;
}

function endAll(): void {
  for (const leader of leaders) endTree(leader, "SIGKILL");
  for (const pid of marked()) signal(Number(pid), "SIGKILL");
}

function endTree(leader: number, how: NodeJS.Signals): void {
  if (IS_WINDOWS) spawnSync("taskkill", ["/T", "/F", "/PID", String(leader)], { windowsHide: true });
  else signal(-leader, how);
}

/** The processes that have the mark, even if they have left their group. */
function marked(): string[] {
  const variable = `CARETGATE_SHELL=${MARK}`;
  if (process.platform === "linux") return readdirSync("/proc").filter((pid) => environOf(pid).includes(variable));
  if (IS_WINDOWS) return [];
  const { stdout } = spawnSync("/bin/ps", ["-xEww", "-o", "pid=,command="], { encoding: "utf8", maxBuffer: 2 ** 28 });
  return (stdout ?? "").split("\n").flatMap((line) => (line.includes(variable) && /\d+/.exec(line)?.[0]) || []);
}

function environOf(pid: string): string {
  try {
    return /^\d+$/.test(pid) ? readFileSync(`/proc/${pid}/environ`, "latin1") : "";
  } catch {
    return "";
  }
}

/** Whether there is such a process or, for a negative id, such a group. */
function signal(id: number, how: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(id, how);
  } catch {
    return false;
  }
}
