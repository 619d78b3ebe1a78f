import { mkdir, readdir, realpath, rm, writeFile } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { isAbandoned, PROCESS_MARK } from "../../core/stale-folders.ts";

let made = 0;
/**
 * The folder under which the SDK writes transcripts, and the backends that use it. The SDK reads its place from the
 * environment, at moments of its own choosing, so a process can have only one. It is nobody's, and lies beside theirs.
 */
let shared: { readonly path: string; readonly users: Set<Scratch> } | undefined;

/** This backend's own folder under the data folder, for what the SDK insists on having on disk. */
export class Scratch {
  readonly #path: string;
  readonly #sdkData: string;
  #folders = 0;

  /** `sdkData` is where the SDK keeps a project folder for each working directory. */
  constructor(path: string, sdkData = path) {
    this.#path = path;
    this.#sdkData = sdkData;
  }

  /** Also removes what dead processes left behind. */
  static async create(dataDir: string): Promise<Scratch> {
    const parent = resolve(dataDir, "sdk");
    const path = join(parent, `${PROCESS_MARK}${++made}`);
    await mkdir(path, { recursive: true, mode: 0o700 });
    await Promise.all((await readdir(parent)).filter(isAbandoned).map((name) => remove(join(parent, name))));
    shared ??= { path: join(parent, `${PROCESS_MARK}shared-${made}`), users: new Set() };
    const scratch = new Scratch(path, shared.path);
    shared.users.add(scratch);
    await mkdir(shared.path, { recursive: true, mode: 0o700 });
    return scratch;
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

  /** The SDK has no switch for its transcripts, only this variable, which says where they go. */
  receiveTranscripts(): void {
    process.env.CURSOR_DATA_DIR = this.#sdkData;
  }

  async removeTranscript(agentId: string): Promise<void> {
    await Promise.all((await this.#projects()).map((path) => remove(join(path, "agent-transcripts", agentId))));
  }

  /** Removes what the SDK keeps for a working directory, such as the output of its shells. */
  removeProject(cwd: string): Promise<void> {
    const name = cwd.replace(/[^a-zA-Z0-9]+/g, "-").replace(/^-|-$/g, "");
    return name ? remove(join(this.#sdkData, "projects", name)) : Promise.resolve();
  }

  async remove(): Promise<void> {
    const paths = [this.#path, ...(await this.#projects())];
    if (shared?.users.delete(this) && shared.users.size === 0) {
      paths.push(shared.path);
      shared = undefined;
    }
    for (const path of paths) await remove(path);
  }

  /** This backend's project folders. The SDK names each by the path of its working directory, with dashes. */
  async #projects(): Promise<string[]> {
    const root = join(this.#sdkData, "projects");
    const names = await readdir(root).catch(() => []);
    const isOurs = (name: string): boolean => this.#sdkData === this.#path || name.includes(`${basename(this.#path)}-`);
    return names.filter(isOurs).map((name) => join(root, name));
  }
}

/** What cannot be removed now is tried again at the next start. */
export function remove(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true, maxRetries: 2 }).catch(() => {});
}
