import { mkdir, readdir, realpath, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { isAbandoned, PROCESS_MARK } from "../cursor/stale-folders.ts";

let made = 0;

/** This backend's own folder under the data folder, for what the SDK insists on having on disk. */
export class Scratch {
  readonly #path: string;
  #folders = 0;

  constructor(path: string) {
    this.#path = path;
  }

  /** Also removes what dead processes left behind. */
  static async create(dataDir: string): Promise<Scratch> {
    const parent = resolve(dataDir, "sdk");
    const path = join(parent, `${PROCESS_MARK}${++made}`);
    await mkdir(path, { recursive: true, mode: 0o700 });
    await Promise.all((await readdir(parent)).filter(isAbandoned).map((name) => remove(join(parent, name))));
    return new Scratch(path);
  }

  /** Makes an empty working directory. */
  async workspace(): Promise<string> {
    const path = join(this.#path, String(++this.#folders));
    await mkdir(path, { recursive: true, mode: 0o700 });
    // Stops git, which the SDK runs here, from finding a repository that holds the data folder.
    await writeFile(join(path, ".git"), "");
    return path;
  }

  /** Makes a home folder for a worker. */
  async home(): Promise<string> {
    const path = join(this.#path, `home-${++this.#folders}`);
    await mkdir(path, { recursive: true, mode: 0o700 });
    return realpath(path);
  }

  /** The SDK has no switch for its transcripts, only this variable, which it reads as each run starts. */
  receiveTranscripts(): void {
    process.env.CURSOR_DATA_DIR = this.#path;
  }

  async removeTranscript(agentId: string): Promise<void> {
    const projects = join(this.#path, "projects");
    const names = await readdir(projects).catch(() => []);
    await Promise.all(names.map((name) => remove(join(projects, name, "agent-transcripts", agentId))));
  }

  /** Removes what the SDK keeps for a working directory, such as the output of its shells. */
  removeProject(cwd: string): Promise<void> {
    const name = cwd.replace(/[^a-zA-Z0-9]+/g, "-").replace(/^-|-$/g, "");
    return name ? remove(join(this.#path, "projects", name)) : Promise.resolve();
  }

  remove(): Promise<void> {
    return remove(this.#path);
  }
}

/** What cannot be removed now is tried again at the next start. */
export function remove(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true, maxRetries: 2 }).catch(() => {});
}
