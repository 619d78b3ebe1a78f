import { execFile } from "node:child_process";
import { hash } from "node:crypto";
import { homedir, hostname, userInfo } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { DEFAULT_DATA_DIR } from "../../app/settings/paths.ts";
import { shellLine } from "../../app/shell-line.ts";
import { failure, hasCode } from "../../core/failure.ts";
import type { Definition, Step } from "./definition.ts";
import { launchd } from "./launchd.ts";
import { scheduler } from "./scheduler.ts";
import { systemd } from "./systemd.ts";

/** This system's service for a data folder. Each folder has its own, under a name that follows from its path. */
export function serviceOf(dataDir: string): Definition {
  const name = dataDir === DEFAULT_DATA_DIR ? "caretgate" : `caretgate-${hash("sha256", dataDir).slice(0, 8)}`;
  const { XDG_CONFIG_HOME, USERDOMAIN = hostname() } = process.env;
  switch (process.platform) {
    case "darwin":
      return launchd(name, homedir(), userInfo().uid);
    case "win32":
      return scheduler(name, dataDir, `${USERDOMAIN}\\${userInfo().username}`);
    default:
      return systemd(name, XDG_CONFIG_HOME || join(homedir(), ".config"));
  }
}

/** Runs the service manager's commands, in order. */
export async function runSteps(steps: readonly Step[]): Promise<void> {
  for (const { command, mayFail } of steps) {
    const [program, ...args] = command;
    try {
      await promisify(execFile)(program, args, { windowsHide: true });
    } catch (caught) {
      if (mayFail) continue;
      if (hasCode(caught, "ENOENT")) throw failure(`This system has no ${program}.`);
      const { stderr, code } = caught as { stderr?: string; code?: number | string };
      throw failure(`${shellLine(...command)} failed: ${stderr?.trim().replace(/\.$/, "") || `status ${code}`}.`);
    }
  }
}
