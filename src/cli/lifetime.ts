import type { Settings } from "./settings/table.ts";
import type { RunningGateway } from "./wiring.ts";

/** Closing tells Cursor about the cancelled runs. A dead network must not hold up the exit for longer than this. */
const CLOSE_DEADLINE_MS = 3000;

/** Runs a gateway until SIGINT or SIGTERM, then closes it and exits with status 0. */
export async function serveUntilSignal(
  settings: Settings,
  onListening: (gateway: RunningGateway) => void | Promise<void>,
): Promise<never> {
  // The listeners stay, because under npm one Ctrl-C arrives twice.
  const signalled = new Promise<void>((resolve) => process.on("SIGINT", resolve).on("SIGTERM", resolve));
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
