import { setTimeout as sleep } from "node:timers/promises";
import type { Settings } from "../app/settings/table.ts";
import type { RunningGateway } from "../app/wiring.ts";

/** Closing tells Cursor about the cancelled runs. A dead network must not hold up the exit for longer than this. */
const CLOSE_DEADLINE_MS = 3000;
const PARENT_CHECK_MS = 500;

/** Runs a gateway until SIGINT or SIGTERM, then closes it and exits with status 0. */
export async function serveUntilSignal(
  settings: Settings,
  onListening: (gateway: RunningGateway) => void | Promise<void>,
): Promise<never> {
  const signalled = nextSignal();
  // A node among others lets its work finish. Alone, there is nobody to take over, so it stops at once.
  const drainMs = signalled.then((signal) =>
    signal === "SIGTERM" && settings.databaseUrl ? settings.drainTimeout : 0,
  );
  void drainMs.then((ms) => setTimeout(() => process.exit(0), ms + CLOSE_DEADLINE_MS));

  const { startGateway } = await import("../app/wiring.ts");
  const gateway = await startGateway(settings);
  try {
    await Promise.race([onListening(gateway), signalled]);
    const ms = await drainMs;
    if (ms > 0) await Promise.race([gateway.drain(), sleep(ms)]);
  } finally {
    await gateway.close();
  }
  process.exit(0);
}

function nextSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    // The listeners stay, because under npm one Ctrl-C arrives twice.
    process.on("SIGINT", resolve).on("SIGTERM", resolve);
    // A SIGTERM for `npm start` ends only the shell between npm and us, and shows here as a change of parent.
    if (process.env.npm_package_name !== "caretgate") return;
    const parent = process.ppid;
    setInterval(() => process.ppid === parent || resolve("SIGTERM"), PARENT_CHECK_MS).unref();
  });
}
