import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { offerSignIn } from "../sign-in.ts";
import { findGateway, type Whereabouts } from "./target.ts";

/** Closing tells Cursor about the cancelled runs. A dead network must not hold up the exit for longer than this. */
const CLOSE_DEADLINE_MS = 3000;

/** Gives `use` the origin of the running gateway, or of a private one that lasts until `use` settles. */
export async function withGateway<T>(settings: Whereabouts, use: (url: string) => Promise<T>): Promise<T> {
  // A gateway that is already running may spend the account's allowance, which a demo promises not to do.
  const found = settings.demo || settings.port === 0 ? undefined : await findGateway(settings);
  if (found?.isRunning) return use(found.url);

  await offerSignIn(settings);
  // This gateway shares the client's terminal, so it logs only errors, and to a file.
  const { startGateway } = await import("../../app/wiring.ts");
  const log = new LogFile(join(settings.dataDir, "launch.log"));
  const logLevel = settings.logLevel === "silent" ? "silent" : "error";
  const gateway = await startGateway({ ...settings, host: "127.0.0.1", port: 0, logLevel }, log, "private");
  try {
    return await use(gateway.url);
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
