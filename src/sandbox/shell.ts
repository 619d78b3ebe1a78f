import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import { inheritedVariables } from "../core/environment.ts";
import { posixQuote, powerShellQuote } from "../core/quoting.ts";
import { type Bounds, boundsOf } from "./bounds.ts";
import { environmentOf } from "./environment.ts";
import type { SessionProcesses } from "./session-processes.ts";
import { CLOSED, type SessionFolders, type ShellSettings } from "./settings.ts";

export interface RunOptions {
  /** Ends the command, and makes `run` reject with its reason. */
  readonly signal?: AbortSignal | undefined;
  /** How much of the end of each output is kept: 1 MiB by default. */
  readonly maxBytes?: number;
  /** Makes it a command of the agent's, which starts in this folder and shares the variables that the agent exported. */
  readonly asAgentIn?: string;
}

export interface CommandResult {
  readonly exitCode: number;
  readonly stdout: string;
  readonly stderr: string;
  /** Whether the start of an output was dropped. */
  readonly isTruncated: boolean;
}

const MAX_BYTES = 2 ** 20;
const MAX_LABEL_LENGTH = 200;

/** Runs commands for one session under one agent's settings. Making it starts nothing. */
export class Shell {
  readonly settings: ShellSettings;
  readonly folders: SessionFolders;
  readonly #hold: <T>(work: (processes: SessionProcesses) => Promise<T>) => Promise<T>;
  #bounds: Bounds | undefined;

  constructor(
    settings: ShellSettings,
    folders: SessionFolders,
    hold: <T>(work: (processes: SessionProcesses) => Promise<T>) => Promise<T>,
  ) {
    this.settings = settings;
    this.folders = folders;
    this.#hold = hold;
  }

  /** What its sandbox shows, as of the first time that this is asked. */
  get bounds(): Bounds {
    this.#bounds ??= boundsOf(this.settings, this.settings.sandbox ?? CLOSED, this.folders);
    return this.#bounds;
  }

  /** Starts its sandbox ahead of the first command. Rejects if this host cannot provide one. */
  async start(): Promise<void> {
    await this.#hold((processes) => processes.supervisor(this.settings));
  }

  /** A line for another shell, which runs the command in this one, once. Ending the line's process ends the command. */
  lineFor(command: string, cwd: string): Promise<string> {
    return this.#hold(async (processes) => {
      const words = (await processes.supervisor(this.settings)).order({ command, cwd, sharesExports: true });
      const line = process.platform === "win32" ? ["&", ...words.map(powerShellQuote)] : words.map(posixQuote);
      // The model may be shown the line, as in the list of its background commands.
      return `${line.join(" ")} # ${command.slice(0, MAX_LABEL_LENGTH).replace(/[^\w ./=:@+-]/g, "_")}`;
    });
  }

  /** A line that gives the command this shell's variables, but leaves it to another shell and that shell's sandbox. */
  inlineFor(command: string): Promise<string> {
    return this.#hold(async (processes) => {
      const { mark } = await processes.supervisor({ ...this.settings, sandbox: undefined });
      const variables = Object.entries({ ...environmentOf(this.settings, this.folders, {}), ...mark });
      const exports = variables.map(([name, value]) => `export ${name}=${posixQuote(value)}\n`);
      return `(. ${posixQuote(await processes.writeFile(exports.join("")))} && eval ${posixQuote(command)})`;
    });
  }

  /**
   * Runs a command of Caretgate's own in the workspace, in Bash or, on Windows, PowerShell. It gets none of the variables
   * that the agent exported. Rejects if the sandbox cannot be had, but not for an exit status.
   */
  run(command: string, { signal, maxBytes = MAX_BYTES, asAgentIn }: RunOptions = {}): Promise<CommandResult> {
    return this.#hold(async (processes) => {
      const supervisor = await processes.supervisor(this.settings);
      signal?.throwIfAborted();
      const cwd = asAgentIn ?? this.settings.workspace;
      const [file, ...args] = supervisor.order({ command, cwd, sharesExports: asAgentIn !== undefined });
      const relay = spawn(file, args, { env: inheritedVariables(), signal, windowsHide: true });
      const [[code], stdout, stderr] = await Promise.all([
        once(relay, "close"),
        endOf(relay.stdout, maxBytes),
        endOf(relay.stderr, maxBytes),
      ]).catch((caught: unknown) => {
        signal?.throwIfAborted();
        throw caught;
      });
      return {
        exitCode: code ?? 1,
        stdout: stdout.text,
        stderr: stderr.text,
        isTruncated: stdout.isCut || stderr.isCut,
      };
    });
  }
}

async function endOf(output: Readable, maxBytes: number): Promise<{ text: string; isCut: boolean }> {
  const chunks: Buffer[] = [];
  let [kept, total] = [0, 0];
  for await (const chunk of output as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    kept += chunk.length;
    total += chunk.length;
    while (chunks[0] && kept - chunks[0].length >= maxBytes) kept -= chunks.shift()?.length ?? 0;
  }
  return {
    text: Buffer.concat(chunks)
      .subarray(Math.max(0, kept - maxBytes))
      .toString(),
    isCut: total > maxBytes,
  };
}
