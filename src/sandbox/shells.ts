import { join } from "node:path";
import { foldersAt, removeAbandoned, removeFolder, scratchRoot } from "./folders.ts";
import { SessionProcesses } from "./session-processes.ts";
import type { SessionFolders, ShellSettings } from "./settings.ts";
import { Shell } from "./shell.ts";

interface ShellsOptions {
  /** Holds each session's HOME. */
  readonly homesDir: string;
  /** The gateway's own files and folders, which no sandbox shows. */
  readonly hidden: readonly string[];
  readonly onError: (error: unknown) => void;
}

interface Live {
  readonly processes: SessionProcesses;
  holders: number;
  idleMs: number;
  timer?: NodeJS.Timeout | undefined;
}

/** Each has a Node process, so past this many the one that has been idle longest loses its processes early. */
const MAX_IDLE_SESSIONS = 32;

/** The shells of the sessions that run on this node, and how long their processes live. */
export class Shells {
  readonly #options: ShellsOptions;
  /** An idle session comes before those that became idle later. */
  readonly #live = new Map<string, Live>();
  readonly #ending = new Map<string, Promise<void>>();

  constructor(options: ShellsOptions) {
    this.#options = options;
    removeAbandoned().catch(options.onError);
  }

  foldersOf(sessionId: string): SessionFolders {
    return foldersAt(this.#homeOf(sessionId));
  }

  /** What its commands leave running ends once nothing has held the session for `idleMs`. */
  of(sessionId: string, settings: ShellSettings, idleMs: number): Shell {
    const hidden = [...this.#options.hidden, scratchRoot(), ...settings.hidden];
    return new Shell({ ...settings, hidden }, this.foldersOf(sessionId), (work) =>
      this.#hold(sessionId, (live) => {
        live.idleMs = idleMs;
        return work(live.processes);
      }),
    );
  }

  /** Keeps a session from counting as idle while `work` lasts. */
  during<T>(sessionId: string, work: () => Promise<T>): Promise<T> {
    return this.#hold(sessionId, work);
  }

  /** Ends a session's processes, and deletes its HOME and its temporary folder. */
  async remove(sessionId: string): Promise<void> {
    await this.#end(sessionId);
    await removeFolder(this.#homeOf(sessionId));
  }

  async close(): Promise<void> {
    await Promise.all([...this.#live.keys(), ...this.#ending.keys()].map((id) => this.#end(id)));
  }

  #homeOf(sessionId: string): string {
    return join(this.#options.homesDir, sessionId);
  }

  async #hold<T>(id: string, work: (live: Live) => Promise<T>): Promise<T> {
    const live = this.#live.get(id) ?? {
      processes: new SessionProcesses(this.#homeOf(id), this.#ending.get(id)),
      holders: 0,
      idleMs: 0,
    };
    this.#live.set(id, live);
    live.holders++;
    clearTimeout(live.timer);
    try {
      return await work(live);
    } finally {
      if (--live.holders === 0 && this.#live.get(id) === live) this.#becomeIdle(id, live);
    }
  }

  #becomeIdle(id: string, live: Live): void {
    this.#live.delete(id);
    if (!live.processes.isUsed) return;
    live.timer = setTimeout(() => this.#end(id), live.idleMs).unref();
    const idle = [...this.#live.set(id, live)].filter(([, { holders }]) => holders === 0);
    for (const [oldest] of idle.slice(0, -MAX_IDLE_SESSIONS)) void this.#end(oldest);
  }

  async #end(id: string): Promise<void> {
    const live = this.#live.get(id);
    if (live) {
      this.#live.delete(id);
      clearTimeout(live.timer);
      const ending: Promise<void> = live.processes
        .end()
        .catch(this.#options.onError)
        .then(() => void (this.#ending.get(id) === ending && this.#ending.delete(id)));
      this.#ending.set(id, ending);
    }
    await this.#ending.get(id);
  }
}
