// Fills a session's workspace: from the remote to the mirror, from that to the session's repository, and from that to a clone.
import { appendFile, copyFile, cp, mkdir, readdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import { CaretgateError } from "../../core/error.ts";
import { removeFolder } from "../../sandbox/folders.ts";
import type { FolderLocks } from "../sessions/locks.ts";
import { explained, git } from "./git.ts";
import { mirrorIn, updateMirror } from "./mirror.ts";
import type { Remote } from "./remote.ts";
import type { SessionRepository } from "./repository.ts";
import { copyBaseRules, EARLIER_WORK } from "./revision.ts";

export interface CloneRequest {
  readonly remote: Remote;
  /** Without one, the remote's default branch. */
  readonly ref: string | undefined;
  /** The commit whose rules hold, in place of the workspace's. */
  readonly base?: string | undefined;
  /** A patch of what had changed in the workspace that this one replaces. */
  readonly earlierWork?: Buffer | undefined;
  /** The agent's `files/`. */
  readonly filesDir: string | undefined;
}

const START = "refs/caretgate/start";
const BASE = "refs/caretgate/base";

/** Gives the commit at which the session's branch starts. Whatever an earlier attempt left is replaced. */
export async function clone(repository: SessionRepository, request: CloneRequest, locks: FolderLocks): Promise<string> {
  const { remote, ref, base } = request;
  await explained(`fetch ${remote.url}`, copyMirror(repository, remote, locks));
  const action = `check out ${ref ?? "the default branch"} of ${remote.url}`;
  const commit = await explained(action, findCommit(repository, remote, ref, START));
  if (!commit) throw new CaretgateError("conflict", `Cannot ${action}: it is not a commit.`);
  if (base) {
    const rules = findCommit(repository, remote, base, BASE).then(() => copyBaseRules(repository, base));
    await explained(`read the rules at ${base} of ${remote.url}`, rules);
  }
  await explained(action, fillWorkspace(repository, request, commit));
  return commit;
}

async function copyMirror({ dir, signal }: SessionRepository, remote: Remote, locks: FolderLocks): Promise<void> {
  const cwd = dirname(dir);
  const mirror = mirrorIn(cwd, remote);
  await mkdir(cwd, { recursive: true, mode: 0o700 });
  await rm(dir, { recursive: true, force: true });
  // With this prefix, a turn in a folder above the mirror does not hold it up.
  await locks.during(`mirror:${mirror}`, signal, async () => {
    await updateMirror(mirror, remote, signal);
    await git(["clone", "--quiet", "--bare", "--template=", "--", mirror, dir], { cwd, signal });
  });
}

/** What the mirror lacks, such as a pull request's head, is fetched for this session alone, `into` a ref. */
async function findCommit(
  repository: SessionRepository,
  remote: Remote,
  ref: string | undefined,
  into: string,
): Promise<string | undefined> {
  const name = ref === "HEAD" ? undefined : ref;
  const isExact = name && /^([\da-f]{7,64}|refs\/.+)$/i.test(name);
  // A whole hash comes first, as it does for Git, or a branch of that name could stand in for the commit.
  const named = name && !/^[\da-f]{40,64}$/i.test(name) ? [`refs/heads/${name}`, `refs/tags/${name}`] : [];
  for (const candidate of isExact ? [...named, name] : named) {
    const commit = await repository.commitOf(candidate);
    if (commit) return commit;
  }
  const fetch = ["fetch", "--quiet", "--no-tags", "--no-auto-gc", "--no-recurse-submodules"];
  await repository.git([...fetch, "--", remote.url, `${name ?? "HEAD"}:${into}`], { remote });
  return repository.commitOf(into);
}

/** The clone is made out of the workspace, where a process of an earlier `setup` may still be at work. */
async function fillWorkspace(repository: SessionRepository, request: CloneRequest, commit: string): Promise<void> {
  const { workspace, dir, branch, signal } = repository;
  await repository.withScratch(async (cwd) => {
    const run = (...args: string[]): Promise<Buffer> => git(args, { cwd, signal });
    // Through a hard link, the agent could change the mirror.
    await run("clone", "--quiet", "--no-checkout", "--no-hardlinks", "--", dir, ".");
    await run("remote", "set-url", "--", "origin", request.remote.url);

    // The files come first, so that none is copied through one of the repository's links.
    const excluded = request.filesDir ? await copyFiles(request.filesDir, cwd) : "";
    for (const gitDir of [dir, join(cwd, ".git")]) {
      await mkdir(join(gitDir, "info"), { recursive: true });
      await appendFile(join(gitDir, "info", "exclude"), excluded);
    }
    await run("checkout", "--quiet", "--force", "-B", branch, commit);
    if (request.earlierWork?.length) await writeFile(join(cwd, EARLIER_WORK), request.earlierWork);

    // The index tells a diff which files are untouched, and no attribute may hide a text file from one.
    await copyFile(join(cwd, ".git", "index"), join(dir, "index"));
    await appendFile(join(dir, "info", "attributes"), "* !diff\n");
    for (const entry of await readdir(workspace)) await removeFolder(join(workspace, entry));
    for (const entry of await readdir(cwd)) await rename(join(cwd, entry), join(workspace, entry));
  });
}

/** Gives the patterns that keep them out of commits. */
async function copyFiles(filesDir: string, clone: string): Promise<string> {
  const gitDir = join(clone, ".git");
  await cp(filesDir, clone, { recursive: true, dereference: true, filter: (_, target) => target !== gitDir });
  return (await readdir(clone, { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => relative(clone, join(parentPath, name)).replaceAll(sep, "/"))
    .filter((path) => !path.startsWith(".git/"))
    .map((path) => `/${path.replace(/[\\*?[ ]/g, "\\$&")}\n`)
    .join("");
}
