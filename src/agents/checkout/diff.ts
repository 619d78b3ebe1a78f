// What a session has changed. Git only names the files that may have; they are read here, and compared as copies.
import { copyFile, lstat, mkdir, readlink, realpath, symlink } from "node:fs/promises";
import { join, posix } from "node:path";
import { CaretgateError } from "../../core/error.ts";
import { hasCode } from "../../core/failure.ts";
import { branchTip, importCommits, objectsOver } from "./commits.ts";
import { GitError } from "./git.ts";
import type { CommandOptions, SessionRepository } from "./repository.ts";
import { copyTo, ifNotThere, pathIn, withPlainFile } from "./untrusted-files.ts";

const MAX_DIFF_BYTES = 10_000_000;
const MAX_FILES = 10_000;
const MAX_READ_BYTES = 200_000_000;
const DIFF = ["--patch", "--binary", "--find-renames", "--no-ext-diff", "--no-textconv"];
const SUBMODULE = "160000 ";
/** An index that the agent wrote can name anything. */
const NOT_IN_A_TREE = /(^|[/\\])(|\.|\.\.|\.git)([/\\]|$)/i;

/** A file's name with one character for each byte, since it need not be UTF-8. */
type Name = string;
/** The mode, hash and stage of each file. */
type Index = ReadonlyMap<Name, string>;

/** From `start` to the session's branch, which is what a push would send. */
export async function committedDiff(repository: SessionRepository, start: string): Promise<Buffer> {
  const tip = await branchTip(repository);
  await importCommits(repository, tip, start);
  return patch(repository, ["diff-tree", ...DIFF, start, tip]);
}

/** From `start` to the files in the workspace. It leaves out those that are ignored, unless the agent has added them. */
export function workspaceDiff(repository: SessionRepository, start: string): Promise<Buffer> {
  return repository.withScratch(async (scratch) => {
    const original = await indexOf(repository);
    const agents = await agentsIndex(repository, scratch);
    const touched = await repository.git(["ls-files", "-z", "--modified", "--others", "--exclude-standard"], {
      env: { GIT_WORK_TREE: repository.workspace },
    });
    const added = [...agents.keys()].filter((name) => !original.has(name));
    const names = [...new Set([...split(touched), ...added])].filter((name) => !NOT_IN_A_TREE.test(name));
    const extra = names[MAX_FILES];
    if (extra) throw tooLarge(`More than 10,000 files have changed, such as ${shown(extra)}.`);

    const tree = join(scratch, "tree");
    const copied = await copyFiles(repository, names, tree);
    const gone = names.filter((name) => !copied.has(name));
    // A submodule is never entered. It stands where the agent's index has it.
    const submodules = [...agents].filter(([name, entry]) => entry.startsWith(SUBMODULE) && !copied.has(name));

    const index = join(scratch, "index");
    await copyFile(join(repository.dir, "index"), index);
    const objects = await objectsOver(repository, scratch);
    const options = { env: { GIT_WORK_TREE: tree, GIT_INDEX_FILE: index, GIT_OBJECT_DIRECTORY: objects } };
    const update = (flags: string[], lines: Iterable<string>): Promise<Buffer> =>
      repository.git(["update-index", "-z", ...flags], { ...options, input: bytesOf([...lines, ""].join("\0")) });
    await update(["--force-remove", "--stdin"], gone);
    await update(["--add", "--replace", "--stdin"], copied);
    await update(
      ["--index-info"],
      submodules.map(([name, entry]) => `${entry}\t${name}`),
    );
    return patch(repository, ["diff-index", "--cached", ...DIFF, start, "--"], options);
  });
}

async function patch(repository: SessionRepository, args: string[], options?: CommandOptions): Promise<Buffer> {
  return repository.git(args, { ...options, maxBytes: MAX_DIFF_BYTES }).catch((caught: unknown) => {
    throw hasCode(caught, "too_large") ? tooLarge("The diff is over the limit of 10 MB.") : caught;
  });
}

async function indexOf(repository: SessionRepository, env?: CommandOptions["env"]): Promise<Index> {
  const lines = split(await repository.git(["ls-files", "-z", "--stage"], { env }));
  return new Map(lines.map((line) => [line.slice(line.indexOf("\t") + 1), line.slice(0, line.indexOf("\t"))]));
}

/** One that is missing or damaged lists nothing. */
async function agentsIndex(repository: SessionRepository, scratch: string): Promise<Index> {
  const copy = join(scratch, "agents-index");
  await withPlainFile(pathIn(repository.workspace, ".git/index"), async (file) => {
    if (file.size <= MAX_READ_BYTES) await copyTo(copy, file, repository.signal);
  });
  return indexOf(repository, { GIT_INDEX_FILE: copy }).catch((caught: unknown) => {
    if (caught instanceof GitError) return new Map();
    throw caught;
  });
}

/** Copies those of the names that are files or links in the workspace, and gives them. */
async function copyFiles({ workspace, signal }: SessionRepository, names: Name[], tree: string): Promise<Set<Name>> {
  const copied = new Set<Name>();
  const links = new Map<Buffer, Buffer>();
  let bytes = 0;
  async function placeFor(name: Name): Promise<Buffer> {
    copied.add(name);
    await mkdir(pathIn(tree, bytesOf(posix.dirname(name))), { recursive: true });
    return pathIn(tree, bytesOf(name));
  }

  await mkdir(tree);
  for (const name of names) {
    signal.throwIfAborted();
    const target = await linkTarget(workspace, name);
    if (target) {
      links.set(await placeFor(name), target);
      continue;
    }
    await withPlainFile(pathIn(workspace, bytesOf(name)), async (file) => {
      bytes += file.size;
      if (bytes > MAX_READ_BYTES) throw tooLarge(`The changed files are over the limit of 200 MB at ${shown(name)}.`);
      await copyTo(await placeFor(name), file, signal);
    });
  }
  // Links come last, so that nothing is written through one.
  for (const [path, target] of links) await symlink(target, path);
  return copied;
}

/** Gives nothing for what is not a link, or lies beyond another. */
async function linkTarget(workspace: string, name: Name): Promise<Buffer | undefined> {
  const path = pathIn(workspace, bytesOf(name));
  if (!(await lstat(path).catch(() => undefined))?.isSymbolicLink()) return undefined;
  const parent = name.includes("/") ? pathIn(workspace, bytesOf(posix.dirname(name))) : Buffer.from(workspace);
  const real = await realpath(parent, "buffer").catch(ifNotThere);
  return real?.equals(parent) ? readlink(path, "buffer").catch(ifNotThere) : undefined;
}

function split(output: Buffer): Name[] {
  return output.toString("latin1").split("\0").slice(0, -1);
}

function bytesOf(name: Name): Buffer {
  return Buffer.from(name, "latin1");
}

function shown(name: Name): string {
  return JSON.stringify(String(bytesOf(name)));
}

function tooLarge(problem: string): CaretgateError {
  return new CaretgateError("too_large", `${problem} List what is generated in .gitignore.`);
}
