import type { Settings } from "./settings/table.ts";
import type { RunningGateway } from "./wiring.ts";

/** Closing tells Cursor about the cancelled runs. A dead network must not hold up the exit for longer than this. */
const CLOSE_DEADLINE_MS = 3000;
const PARENT_CHECK_MS = 500;

/** Runs a gateway until SIGINT or SIGTERM, then closes it and exits with status 0. */
export async function serveUntilSignal(
  settings: Settings,
  onListening: (gateway: RunningGateway) => void | Promise<void>,
): Promise<never> {
  const signalled = nextSignal();
  void signalled.then(() => setTimeout(() => process.exit(0), CLOSE_DEADLINE_MS));

  const { startGateway } = await import("./wiring.ts");
  const gateway = await startGateway(settings);
  try {
    await Promise.race([onListening(gateway), signalled]);
    await signalled;
  } finally {
    await gateway.close();
  }
  process.exit(0);
}

function nextSignal(): Promise<void> {
  return new Promise((resolve) => {
    // The listeners stay, because under npm one Ctrl-C arrives twice.
    process.on("SIGINT", resolve).on("SIGTERM", resolve);
    // A SIGTERM for `npm start` ends only the shell between npm and us, and shows here as a change of parent.
    if (process.env.npm_package_name !== "caretgate") return;
    const parent = process.ppid;
    setInterval(() => process.ppid === parent || resolve(), PARENT_CHECK_MS).unref();
  });
}
