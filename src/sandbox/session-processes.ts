import { randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { failure } from "../core/failure.ts";
import { foldersAt, makeFolders, removeFolder, scratchOf } from "./folders.ts";
import type { SessionFolders, ShellSettings } from "./settings.ts";
import { Supervised } from "./supervised.ts";

/** What one session has running: a supervisor for its agent, and one for each subagent whose settings differ. */
export class SessionProcesses {
  readonly #folders: SessionFolders;
  readonly #scratch: string;
  readonly #supervisors = new Map<string, Promise<Supervised>>();
  /** The end of the session's earlier processes, whose folders these take over. */
  readonly #earlier: Promise<unknown> | undefined;
  #prepared: Promise<void> | undefined;
  #hasEnded = false;

  constructor(home: string, earlier: Promise<unknown> | undefined) {
    this.#folders = foldersAt(home);
    this.#scratch = scratchOf(home);
    this.#earlier = earlier;
  }

  get isUsed(): boolean {
    return this.#prepared !== undefined;
  }

  /** Makes the session's folders. */
  async prepare(): Promise<void> {
    if (this.#hasEnded) throw failure("The session has ended.");
    const before = Promise.allSettled([this.#earlier, this.#prepared]);
    this.#prepared = before.then(() => makeFolders(this.#folders));
    await this.#prepared;
  }

  /** Starts one if there is none for these settings, or it has died. */
  supervisor(settings: ShellSettings): Promise<Supervised> {
    const key = JSON.stringify(settings);
    const known = this.#supervisors.get(key);
    if (known) return known;
    const started = this.prepare().then(() => Supervised.start(settings, this.#folders, this.#scratch));
    const forget = (): boolean => this.#supervisors.delete(key);
    started.then(({ ended }) => ended).then(forget, forget);
    this.#supervisors.set(key, started);
    return started;
  }

  /** Writes a file that lasts as long as these processes, and that no sandbox of ours shows. Gives its path. */
  async writeFile(text: string): Promise<string> {
    await this.prepare();
    const path = join(this.#scratch, randomUUID().slice(0, 8));
    await writeFile(path, text, { mode: 0o600 });
    return path;
  }

  /** Ends the processes and removes the temporary folder. */
  async end(): Promise<void> {
    this.#hasEnded = true;
    const stopped = [...this.#supervisors.values()].map(async (supervisor) => (await supervisor).stop());
    await Promise.allSettled([this.#earlier, this.#prepared, ...stopped]);
    if (this.isUsed) await removeFolder(this.#scratch);
  }
}
