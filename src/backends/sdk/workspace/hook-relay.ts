/** The command that the SDK runs for a hook. It sends the token and its input to our port, and prints the reply. */
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { failure } from "../../../core/failure.ts";
import { powerShellQuote } from "../../../core/quoting.ts";

const TRIAL_MS = 30_000;
const MAX_COMPLAINT_LENGTH = 500;

/** Inline, because the SDK keeps the command once it has read it, while a script on disk could be changed. */
export function relayCommand(port: number, token: string, platform = process.platform): string {
  if (platform !== "win32") {
    // Bash starts many times sooner than Node, and this runs before every call.
    return `exec bash --norc -c 'exec 3<>/dev/tcp/127.0.0.1/${port} && { printf ${token}; cat; echo; } >&3 && cat <&3'`;
  }
  // PowerShell ends what it pipes with a line break. Before version 7.3 it would drop double quotes.
  const script = `s=require('node:net').connect(${port},'127.0.0.1');s.write('${token}');process.stdin.pipe(s,{end:false});s.pipe(process.stdout)`;
  return `& ${powerShellQuote(process.execPath)} -e ${powerShellQuote(script)}`;
}

/** Runs the command in the shell that the SDK gives hooks to, and rejects unless it prints `expected`. */
export async function tryRelay(command: string, expected: string): Promise<void> {
  const [shell, ...args] =
    process.platform === "win32"
      ? ["powershell", "-NoProfile", "-NonInteractive", "-Command", `'{}' | ${command}`]
      : [process.env.SHELL || "/bin/sh", "-lc", command];
  const running = promisify(execFile)(shell, args, { timeout: TRIAL_MS, windowsHide: true });
  running.child.stdin?.on("error", () => {}).end("{}");
  const { stdout = "", stderr = "", code } = await running.catch((failed) => failed);
  if (stdout.includes(expected)) return;
  const said = stderr.trim().slice(-MAX_COMPLAINT_LENGTH);
  const needs = process.platform === "win32" ? "PowerShell" : "bash";
  throw failure(
    `The hook that asks the policy before each tool cannot run, so no tool can. It needs ${needs}, and ${shell} ${said ? `said: ${said}` : `gave no answer (status ${code ?? 0}).`}`,
  );
}
