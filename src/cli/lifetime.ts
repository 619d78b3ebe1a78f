import { setTimeout as sleep } from "node:timers/promises";
import type { LogFile } from "../app/log-file.ts";
import { isRecorded, type Mode, takeStopRequest } from "../app/running.ts";
import type { Settings } from "../app/settings/table.ts";
import type { RunningGateway } from "../app/wiring.ts";

/** Closing tells Cursor about the cancelled runs. A dead network must not hold up the exit for longer than this. */
const CLOSE_DEADLINE_MS = 3000;
const CHECK_MS = 250;

interface Serving {
  readonly mode?: Mode;
  /** Takes the log in place of standard error. */
  readonly log?: LogFile;
  readonly onListening?: (gateway: RunningGateway) => void | Promise<void>;
}

/** Runs a gateway until a signal or `caretgate stop`, then closes it and exits with status 0. */
export async function serveUntilStopped(
  settings: Settings,
  { mode = "foreground", log, onListening }: Serving,
): Promise<never> {
  const { promise: stopped, resolve } = Promise.withResolvers<NodeJS.Signals>();
  let isStopped = false;
  const stop = (signal: NodeJS.Signals): void => {
    isStopped = true;
    resolve(signal);
  };
  // The listeners stay, because under npm one Ctrl-C arrives twice.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(signal, stop);
  // A terminal that has been closed fails every write, and that must not cut the clean-up short.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  const stopWhen = (isOver: () => boolean): unknown => setInterval(() => isOver() && stop("SIGTERM"), CHECK_MS).unref();
  // A SIGTERM for `npm start` ends only the shell between npm and us, and shows here as a change of parent.
  const parent = process.ppid;
  if (mode === "foreground" && process.env.npm_package_name === "caretgate") stopWhen(() => process.ppid !== parent);

  // A node among others lets its work finish. Alone, there is nobody to take over, so it stops at once.
  const drainMs = stopped.then((signal) => (signal !== "SIGINT" && settings.databaseUrl ? settings.drainTimeout : 0));
  void drainMs.then((ms) => setTimeout(() => process.exit(0), ms + CLOSE_DEADLINE_MS));

  const { startGateway } = await import("../app/wiring.ts");
  const gateway = await startGateway(settings, log, mode);
  stopWhen(() => takeStopRequest(settings.dataDir, gateway.id));
  // Once its data folder has been deleted, nothing could find a gateway that has no terminal.
  if (mode !== "foreground") stopWhen(() => !isRecorded(settings.dataDir, gateway.id));
  try {
    if (!isStopped) await Promise.race([onListening?.(gateway), stopped]);
    const ms = await drainMs;
    if (ms > 0) await Promise.race([gateway.drain(), sleep(ms)]);
  } finally {
    await gateway.close();
  }
  process.exit(0);
}
