import { withCpuLimit } from "../../core/input/cpu-limit.ts";
import type { Platform } from "../platform.ts";
import { readBash } from "./bash.ts";
import { type ShellLine, START } from "./line.ts";
import { readPowerShell } from "./powershell.ts";

/**
 * Takes a line, or the words of one command, and gives at least one command. Throws if it is too intricate to read
 * quickly.
 */
export function readShell(line: string | readonly string[], shell: Platform["shell"]): ShellLine {
  const { commands, redirections } = withCpuLimit(() =>
    shell === "powershell" && typeof line === "string" ? readPowerShell(line) : readBash(line),
  );
  const whole = typeof line === "string" ? line.trim() : line.join(" ");
  // A restriction such as `curl * | sh` is about the line as a whole.
  const [first = { plain: [], disguised: [], starts: [], folders: START }, ...others] = commands;
  return { commands: [{ ...first, disguised: [...first.disguised, whole] }, ...others], redirections };
}
