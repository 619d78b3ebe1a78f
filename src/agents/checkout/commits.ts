// Brings the agent's commits into the session's repository. No Git runs on the agent's `.git`: its branch and objects are
// read as plain files, so its configuration, hooks, alternates, grafts and links count for nothing.
import { existsSync } from "node:fs";
import { mkdir, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { CaretgateError } from "../../core/error.ts";
import { explained } from "./git.ts";
import type { SessionRepository } from "./repository.ts";
import { copyTo, ifNotThere, pathIn, readPlainFile, withPlainFile } from "./untrusted-files.ts";

const MAX_REFS_BYTES = 100_000_000;
const MAX_OBJECT_BYTES = 2_000_000_000;
const OBJECT_FILE = /^([\da-f]{2}\/[\da-f]{38,62}|pack\/[\w-]+\.(pack|idx))$/;

/** The hash at which the session's branch is in the workspace. */
export async function branchTip({ workspace, branch }: SessionRepository): Promise<string> {
  const read = async (name: string, maxBytes: number): Promise<string | undefined> =>
    (await readPlainFile(pathIn(workspace, `.git/${name}`), maxBytes))?.toString("latin1");
  const name = `refs/heads/${branch}`;
  const line =
    (await read(name, 100)) ??
    (await read("packed-refs", MAX_REFS_BYTES))?.split("\n").find((line) => line.endsWith(` ${name}`));
  const tip = /^([\da-f]{40}|[\da-f]{64})\s/.exec(line ?? "")?.[1];
  if (tip) return tip;
  throw new CaretgateError(
    "conflict",
    `The workspace's .git has no branch ${branch}. Commit on a branch of that name.`,
  );
}

/** Afterwards the session's repository has `tip` and all that leads to it, each object checked against its hash. */
export async function importCommits(repository: SessionRepository, tip: string, start: string): Promise<void> {
  if (await repository.commitOf(`refs/caretgate/imported/${tip}`)) return;
  const work = repository.withScratch(async (scratch) => {
    const objects = await objectsOver(repository, scratch);
    await copyNewObjects(repository, objects);
    const pack = join(scratch, "new");
    const name = await repository.git(["pack-objects", "--quiet", "--revs", "--local", pack], {
      env: { GIT_OBJECT_DIRECTORY: objects },
      input: `${tip}\n^${start}\n`,
    });
    await repository.git(["index-pack", "--strict", "--stdin"], { inputFile: `${pack}-${String(name).trim()}.pack` });
    if ((await repository.commitOf(tip)) !== tip) throw new CaretgateError("conflict", `${tip} is not a commit.`);
    await repository.git(["update-ref", `refs/caretgate/imported/${tip}`, tip]);
  });
  await explained(`read the commits of ${repository.branch}`, work);
}

/** Makes an empty object folder, through which Git also finds the repository's objects. */
export async function objectsOver({ dir }: SessionRepository, scratch: string): Promise<string> {
  const objects = join(scratch, "objects");
  await mkdir(join(objects, "info"), { recursive: true });
  await writeFile(join(objects, "info", "alternates"), `${join(dir, "objects")}\n`);
  return objects;
}

/** The clone began as a copy of the session's repository, so a file that both have by name is not new. */
async function copyNewObjects({ workspace, dir, signal }: SessionRepository, target: string): Promise<void> {
  const source = join(workspace, ".git", "objects");
  const list = async (folder: string): Promise<string[]> => (await readdir(folder).catch(ifNotThere)) ?? [];
  let bytes = 0;
  for (const folder of await list(source)) {
    for (const name of (await list(join(source, folder))).map((file) => `${folder}/${file}`)) {
      if (!OBJECT_FILE.test(name) || existsSync(join(dir, "objects", name))) continue;
      await withPlainFile(pathIn(source, name), async (file) => {
        bytes += file.size;
        if (bytes > MAX_OBJECT_BYTES)
          throw new CaretgateError("too_large", "The workspace's .git has more than 2 GB of new objects.");
        await mkdir(join(target, folder), { recursive: true });
        await copyTo(join(target, name), file, signal);
      });
    }
  }
}
