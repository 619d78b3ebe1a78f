import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdir, mkdtemp, rename } from "node:fs/promises";
import { join } from "node:path";
import { withTimeout } from "../core/async/timeout.ts";
import { inheritedVariables } from "../core/environment.ts";
import { failure } from "../core/failure.ts";
import { entryFile } from "../core/package-files.ts";
import { proxyVariablesForPrograms } from "../core/proxy/stand-in.ts";
import { boundsOf } from "./bounds.ts";
import { assertSandboxExists, confinement, failedToConfine, onPath } from "./confine.ts";
import { environmentOf } from "./environment.ts";
import { type Network, openNetwork } from "./network.ts";
import type { Order, Setup } from "./programs/messages.ts";
import type { SessionFolders, ShellSettings } from "./settings.ts";

const SUPERVISOR = entryFile("sandbox/programs/supervisor");
const RELAY = entryFile("sandbox/programs/relay");
const NODE_FLAGS = ["--disable-sigusr1", "--no-warnings"];
const START_MS = 30_000;
const STOP_MS = 5000;
const MAX_COMPLAINT_LENGTH = 2000;

/** A supervisor (`programs/supervisor.ts`), as the gateway sees it. Nothing that it says after its start is read. */
export class Supervised {
  /** Resolves once the process has gone. */
  readonly ended: Promise<unknown>;
  /** Resolves once what it started has gone too. */
  readonly #cleared: Promise<void>;
  /** A process that has this variable ends with the supervisor, whoever started it. */
  readonly mark = { CARETGATE_SHELL: randomUUID() };
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #address: string;

  private constructor([file = "", ...args]: readonly string[], address: string, network: Network | undefined) {
    this.#address = address;
    // Detached, so that a Ctrl-C in the gateway's terminal lets running turns finish.
    this.#child = spawn(file, [...args, this.mark.CARETGATE_SHELL], {
      cwd: "/",
      env: inheritedVariables(),
      detached: true,
      windowsHide: true,
    });
    this.#child.stdin.on("error", () => {});
    this.ended = endOf(this.#child);
    this.#cleared = this.ended.then(async () => {
      network?.close();
      if (!this.#child.signalCode) return;
      // It was killed before it could end what it had started. One that has its mark and no input does only that.
      const words = [...NODE_FLAGS, SUPERVISOR, "", this.mark.CARETGATE_SHELL];
      await endOf(spawn(process.execPath, words, { env: inheritedVariables(), stdio: "ignore", windowsHide: true }));
    });
  }

  /** `scratch` is a folder for sockets, which no sandbox shows. */
  static async start(settings: ShellSettings, folders: SessionFolders, scratch: string): Promise<Supervised> {
    const { sandbox } = settings;
    if (sandbox) assertSandboxExists();
    const own = await mkdtemp(join(scratch, "s"));
    const address = process.platform === "win32" ? `\\\\.\\pipe\\caretgate-${randomUUID()}` : join(own, "relay");
    const argv = [process.execPath, ...NODE_FLAGS, SUPERVISOR, shellProgram()];
    if (!sandbox) {
      const shell = new Supervised(argv, address, undefined);
      const env = environmentOf(settings, folders, await proxyVariablesForPrograms());
      await shell.#setUp({ address, env, bridges: [] }, (said) => failure(`The shell did not start: ${said}`));
      return shell;
    }

    const [inbox, exits] = [join(own, "in"), join(own, "out")];
    await Promise.all([inbox, exits, settings.outputDir].map((path) => mkdir(path, { recursive: true, mode: 0o700 })));
    const shown = { ...sandbox, read: [...sandbox.read, SUPERVISOR, exits], write: [...sandbox.write, inbox] };
    const bounds = boundsOf(settings, shown, folders);
    const network = await openNetwork(sandbox.network, exits);
    let shell: Supervised | undefined;
    try {
      shell = new Supervised([...confinement(bounds, network), ...argv], address, network);
      const env = environmentOf(settings, folders, network.env);
      await shell.#setUp({ address: join(inbox, "relay"), env, bridges: network.bridges }, failedToConfine);
      // Left in reach, the socket could be swapped for a link to another, which a relay would then write to.
      await rename(join(inbox, "relay"), address);
      return shell;
    } catch (caught) {
      await shell?.stop();
      network.close();
      throw caught;
    }
  }

  /** Gives the program and arguments that run the command, once. */
  order(order: Omit<Order, "ticket">): [string, ...string[]] {
    const ticket = randomUUID();
    this.#child.stdin.write(`${JSON.stringify({ ...order, ticket } satisfies Order)}\n`);
    return [process.execPath, RELAY, this.#address, ticket];
  }

  /** Ends every process that its commands started. */
  async stop(): Promise<void> {
    this.#child.stdin.end();
    await withTimeout(STOP_MS, this.ended, () => this.#child.kill("SIGKILL"));
    await this.#cleared;
  }

  async #setUp(setup: Setup, explain: (said: string) => Error): Promise<void> {
    const { stdin, stdout, stderr } = this.#child;
    let said = "";
    stderr.on("data", (chunk: Buffer) => {
      said = `${said}${chunk}`.slice(0, MAX_COMPLAINT_LENGTH);
    });
    stdin.write(`${JSON.stringify({ ...setup, env: { ...setup.env, ...this.mark } })}\n`);
    const ready = once(stdout, "data").then(() => undefined);
    const gone = once(this.#child, "close").then(
      ([code, signal]) => said.trim() || `It ended with ${signal ?? `exit code ${code}`}.`,
      (caught: Error) => caught.message,
    );
    const problem = await withTimeout(START_MS, Promise.race([ready, gone]), () => "It did not start in time.");
    stdout.destroy();
    stderr.destroy();
    if (problem === undefined) return;
    await this.stop();
    throw explain(problem);
  }
}

function endOf(child: ChildProcess): Promise<unknown> {
  return new Promise((resolve) => child.on("error", resolve).on("exit", resolve));
}

function shellProgram(): string {
  const names = process.platform === "win32" ? ["pwsh.exe", "powershell.exe"] : ["bash"];
  const [path] = names.flatMap(onPath);
  if (!path) throw failure(`An agent's commands need ${names.join(" or ")} on the gateway's PATH.`);
  return path;
}
