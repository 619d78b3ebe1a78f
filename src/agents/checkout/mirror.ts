// The copy of a remote's branches and tags that its sessions share.
import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { git } from "./git.ts";
import type { Remote } from "./remote.ts";

/** Named like a private workspace, so that no request can borrow it. */
export function mirrorIn(folder: string, { url }: Remote): string {
  return join(folder, `mirror_${hash("sha256", url).slice(0, 32)}`);
}

/** Makes the mirror, or brings it up to date. Either asks the remote, so credentials are always checked. Needs its lock. */
export async function updateMirror(mirror: string, remote: Remote, signal: AbortSignal): Promise<void> {
  const options = { cwd: dirname(mirror), remote, signal };
  if (existsSync(mirror)) {
    await removeGitLocks(mirror);
    const refspecs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
    const fetch = ["fetch", "--quiet", "--prune", "--no-recurse-submodules", "--", remote.url, ...refspecs];
    await git(fetch, { ...options, env: { GIT_DIR: mirror } });
    return;
  }
  const unfinished = `${mirror}.new`;
  await rm(unfinished, { recursive: true, force: true });
  await git(["clone", "--quiet", "--bare", "--no-local", "--template=", "--", remote.url, unfinished], options);
  await rename(unfinished, mirror);
}

/** Those of a Git that was killed would fail every later fetch. */
async function removeGitLocks(mirror: string): Promise<void> {
  const files = await readdir(mirror, { recursive: true });
  await Promise.all(files.filter((file) => file.endsWith(".lock")).map((file) => rm(join(mirror, file))));
}
