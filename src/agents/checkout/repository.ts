import { mkdtemp, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { followLinks } from "../../policy/paths.ts";
import { type GitOptions, git } from "./git.ts";

export type CommandOptions = Omit<GitOptions, "cwd" | "signal">;

export const REPOSITORIES = ".repositories";

/** Mirrors and sessions' repositories are in one folder beside the workspaces, so every node that has those has them. */
export function repositoryOf(workspace: string): string {
  return join(dirname(workspace), REPOSITORIES, basename(workspace));
}

export function branchOf(sessionId: string): string {
  return `caretgate/${sessionId}`;
}

/**
 * The host's own bare repository for one session, whose files are hard links to the mirror's. Every diff and push is
 * made from here. The `.git` in the workspace is the agent's, and is only read as data.
 */
export class SessionRepository {
  readonly workspace: string;
  readonly dir: string;
  readonly branch: string;
  readonly signal: AbortSignal;

  /** A private workspace is named by its session. `signal` ends any command. */
  constructor(workspace: string, signal: AbortSignal) {
    this.workspace = join(followLinks(dirname(workspace)), basename(workspace));
    this.dir = repositoryOf(workspace);
    this.branch = branchOf(basename(workspace));
    this.signal = signal;
  }

  /** It never starts among the agent's files, where a search for `git` could find the agent's own. */
  git(args: readonly string[], options: CommandOptions = {}): Promise<Buffer> {
    return git(args, { cwd: this.dir, signal: this.signal, ...options, env: { GIT_DIR: this.dir, ...options.env } });
  }

  /** The commit that a full name or a hash stands for, if there is one. */
  async commitOf(name: string): Promise<string | undefined> {
    const answer = String(await this.git(["cat-file", "--batch-check"], { input: `${name}^{commit}\n` }));
    return /^([\da-f]+) commit /.exec(answer)?.[1];
  }

  /** `work` gets an empty folder, which is removed afterwards. */
  async withScratch<T>(work: (folder: string) => Promise<T>): Promise<T> {
    const folder = await mkdtemp(join(this.dir, "scratch-"));
    try {
      return await work(folder);
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }
}
