import { type ChildProcess, fork } from "node:child_process";
import { Channel } from "../../../core/async/channel.ts";
import { withTimeout } from "../../../core/async/timeout.ts";
import type { Ending, Resume, Run, RunEvent, RunRequest, Workspace, WorkspaceSession } from "../../../core/backend.ts";
import { inheritedVariables } from "../../../core/environment.ts";
import { CaretgateError } from "../../../core/error.ts";
import { entryFile } from "../../../core/package-files.ts";
import { remove, type Scratch } from "../scratch.ts";
import { killGroups, killTree } from "./groups.ts";
import { type FromWorker, type ToWorker, unpackError, type WorkerSettings } from "./messages.ts";

const MAIN = entryFile("backends/sdk/workspace/main");
const PREWARM_MS = 60_000;

interface Job {
  readonly events: Channel<RunEvent>;
  readonly resume: Resume | undefined;
  readonly session: WorkspaceSession | undefined;
}

/**
 * The process in which runs with a workspace happen, as the gateway sees it. The SDK takes hooks from the home folder
 * and gives shells its whole environment, so it needs a process with its own of each. A dead worker stays dead.
 */
export class Worker {
  readonly #jobs = new Map<number, Job>();
  readonly #child: Promise<ChildProcess>;
  readonly #gone: Promise<void>;
  #groups: readonly number[] = [];
  #alive = true;
  #lastId = 0;

  constructor(scratch: Scratch, settings: WorkerSettings) {
    const home = scratch.home();
    this.#child = home.then((path) => spawnWorker(path).on("message", (message: FromWorker) => this.#receive(message)));
    this.#gone = this.#watch()
      .catch((error: unknown) => `could not start (${error})`)
      .then((fate) => {
        this.#failJobs(fate);
        return home.then(remove, () => {});
      });
    this.#send({ type: "settings", settings });
  }

  get alive(): boolean {
    return this.#alive;
  }

  start({ resume, workspace: _, ...request }: RunRequest, { session, ...workspace }: Workspace): Run {
    const { id, events } = this.#open(resume, session);
    const facts = session && { home: session.home, note: session.note, followsRedirects: session.followsRedirects };
    this.#send({ type: "start", id, request, workspace, session: facts, state: resume?.state });
    return {
      events,
      answer: (callId, result) => this.#send({ type: "answer", id, callId, result }),
      cancel: () => this.#abandon(id, { type: "cancelled" }),
    };
  }

  async prewarm(workspace: Workspace): Promise<void> {
    const { id, events } = this.#open();
    this.#send({ type: "prewarm", id, workspace });
    const ending = (await withTimeout(PREWARM_MS, events.next(), () => undefined))?.value;
    if (ending?.type === "failed") throw ending.error;
    if (ending?.type !== "completed") throw new CaretgateError("timeout", "The workspace's set-up did not finish.");
  }

  async stop(): Promise<void> {
    this.#alive = false;
    for (const id of this.#jobs.keys()) this.#end(id, { type: "cancelled" });
    await this.#child.then(killTree).catch(() => {});
    await this.#gone;
  }

  /** Resolves with how the process ended, once all that it started is ended too. */
  async #watch(): Promise<string> {
    const child = await this.#child;
    const cause = await new Promise((resolve, reject) => {
      child.on("error", reject).on("close", (code, signal) => resolve(signal ?? `exit code ${code}`));
    });
    if (child.pid !== undefined) killGroups([...this.#groups, child.pid]);
    return `stopped (${cause})`;
  }

  #failJobs(fate: string): void {
    this.#alive = false;
    const error = new CaretgateError("unavailable", `The process that runs agents in workspaces ${fate}.`);
    for (const id of this.#jobs.keys()) this.#end(id, { type: "failed", error, accepted: true });
  }

  #open(resume?: Resume, session?: WorkspaceSession): { id: number; events: Channel<RunEvent> } {
    const events = new Channel<RunEvent>();
    this.#jobs.set(++this.#lastId, { events, resume, session });
    return { id: this.#lastId, events };
  }

  #end(id: number, ending: Ending): void {
    this.#jobs.get(id)?.events.close(ending);
    this.#jobs.delete(id);
  }

  #abandon(id: number, ending: Ending): void {
    if (this.#jobs.has(id)) this.#send({ type: "cancel", id });
    this.#end(id, ending);
  }

  /** A message that cannot be sent is lost with the worker, whose death fails its runs. */
  #send(message: ToWorker): void {
    this.#child.then((child) => child.send(message, () => {})).catch(() => {});
  }

  #receive(message: FromWorker): void {
    switch (message.type) {
      case "events": {
        const job = this.#jobs.get(message.id);
        for (const event of message.events) job?.events.push(event);
        break;
      }
      case "ended":
        this.#end(message.id, message.ending);
        break;
      case "failed":
        this.#end(message.id, { type: "failed", error: unpackError(message.error), accepted: message.accepted });
        break;
      case "read":
        void this.#read(message);
        break;
      case "command":
        void this.#sendLine(message);
        break;
      case "groups":
        this.#groups = message.groups;
        break;
    }
  }

  async #sendLine({ id, request, command, cwd }: Extract<FromWorker, { type: "command" }>): Promise<void> {
    const line = await this.#jobs
      .get(id)
      ?.session?.lineFor(command, cwd)
      .catch((caught: unknown) => {
        this.#abandon(id, { type: "failed", error: CaretgateError.from(caught), accepted: true });
        return undefined;
      });
    this.#send({ type: "line", request, line });
  }

  async #read({ id, read, blobId }: Extract<FromWorker, { type: "read" }>): Promise<void> {
    const bytes = await this.#jobs
      .get(id)
      ?.resume?.blob(blobId)
      .catch((cause: unknown) => {
        const error = new CaretgateError("conversation_lost", "The saved conversation cannot be read.", { cause });
        this.#abandon(id, { type: "failed", error, accepted: true });
        return undefined;
      });
    this.#send({ type: "blob", read, bytes });
  }
}

function spawnWorker(home: string): ChildProcess {
  // On Windows, a SHELL would have the SDK use Git's Bash in place of PowerShell.
  const shell = process.platform === "win32" && { SHELL: undefined };
  const { CURSOR_BACKEND_URL } = process.env;
  return fork(MAIN, {
    cwd: home,
    env: { ...inheritedVariables(), ...shell, CURSOR_BACKEND_URL, HOME: home, USERPROFILE: home },
    // Node's flags are not inherited, since one may name a file of secrets (`--env-file`).
    execArgv: [],
    // It leads a process group, in which its hooks and MCP servers are too.
    detached: true,
    serialization: "advanced",
    stdio: ["ignore", "ignore", "inherit", "ipc"],
  });
}
