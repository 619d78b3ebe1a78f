import { setTimeout as sleep } from "node:timers/promises";
import { forget, type GatewayRecord, isRunning, isStopRequested, requestStop, thisMachine } from "../../app/running.ts";
import { isLocked } from "../../cluster/file-lock.ts";
import { failure, hasCode, systemFailure } from "../../core/failure.ts";
import { backgroundGateway, backgroundLock } from "./state.ts";

const POLL_MS = 50;
/** A gateway that takes no notice for this long is stuck. */
const PATIENCE_MS = 10_000;
const EXIT_MS = 2000;

/** Resolves when the gateway has ended. It may take its time to finish its work, as long as it shows that it is alive. */
export async function stopGateway(dataDir: string, gateway: GatewayRecord): Promise<void> {
  const { id, mode, pid } = gateway;
  let askedAt = Number.NEGATIVE_INFINITY;
  let isKilled = false;
  for (; isRunning(dataDir, id); await sleep(POLL_MS)) {
    if (askedAt < 0 || !isStopRequested(dataDir, id)) {
      requestStop(dataDir, id);
      askedAt = performance.now();
    } else if (performance.now() - askedAt > PATIENCE_MS) {
      if (isKilled) throw failure(`The gateway's process, ${pid}, does not end.`);
      kill(gateway);
      [isKilled, askedAt] = [true, performance.now()];
    }
  }
  forget(dataDir, id);
  if (isKilled) console.error(`The gateway did not respond for ${PATIENCE_MS / 1000} s, so its process was killed.`);
  if (mode !== "foreground") await untilExit(dataDir);
}

/** The caller has just seen the gateway's lock held, so the process that recorded this id is alive and still has it. */
function kill({ pid, machine }: GatewayRecord): void {
  if (machine !== thisMachine())
    throw failure(`The gateway does not respond. It is process ${pid} of another machine or container: end it there.`);
  try {
    process.kill(pid, "SIGKILL");
  } catch (caught) {
    if (!hasCode(caught, "ESRCH")) throw systemFailure(`end process ${pid}`, caught);
  }
}

/** A process withdraws its record a moment before it exits, and until then no other can take its place. */
async function untilExit(dataDir: string): Promise<void> {
  const deadline = performance.now() + EXIT_MS;
  while (isLocked(backgroundLock(dataDir)) && !backgroundGateway(dataDir) && performance.now() < deadline)
    await sleep(POLL_MS);
}
