import { existsSync } from "node:fs";
import { cp, mkdir, realpath, rm, stat } from "node:fs/promises";
import { dirname, isAbsolute, join, sep } from "node:path";
import { CaretgateError, invalidField } from "../../core/error.ts";
import { isId } from "../../core/ids.ts";
import { followLinks, isInside } from "../../policy/paths.ts";
import { REPOSITORIES } from "../checkout/repository.ts";
import type { Agent } from "../definitions/agent.ts";

export interface SessionWorkspace {
  readonly path: string;
  readonly isPrivate: boolean;
}

/** The folder that a request asks for, else the agent's shared one, else a new private one. A checkout fills that later. */
export async function findWorkspace(
  agent: Agent,
  sessionId: string,
  asked: string | undefined,
  fallback: string,
): Promise<SessionWorkspace> {
  if (asked !== undefined) return { path: await borrow(agent, asked, fallback), isPrivate: false };
  if (agent.workspaceDir) return { path: await sharedWorkspace(agent.workspaceDir), isPrivate: false };

  const path = join(agent.cwd ?? fallback, sessionId);
  try {
    await mkdir(path, { recursive: true, mode: 0o700 });
    // Links are followed, or the agent could change the originals through them.
    if (agent.filesDir && !agent.checkout) await cp(agent.filesDir, path, { recursive: true, dereference: true });
  } catch (cause) {
    await rm(path, { recursive: true, force: true }).catch(() => {});
    if ((cause as NodeJS.ErrnoException).code !== "ENOSPC") throw cause;
    throw new CaretgateError("unavailable", "The session's workspace cannot be made: the disk is full.", { cause });
  }
  return { path: await realpath(path), isPrivate: true };
}

export async function sharedWorkspace(dir: string): Promise<string> {
  const path = await realFolder(dir);
  if (!path) throw new CaretgateError("conflict", `The agent's workspaceDir ${dir} is not a folder.`);
  return path;
}

/** A folder that is missing gets the same answer as one outside the roots, so that callers cannot probe the disk. */
export async function borrow({ name, workspaceRoots }: Agent, asked: string, workspacesDir: string): Promise<string> {
  if (workspaceRoots.length === 0) throw invalidField("workspace", `the agent ${name} has no workspaceRoots`);
  const path = isAbsolute(asked) && (await realFolder(asked));
  const roots = await Promise.all(workspaceRoots.map(realFolder));
  if (path && !isGateways(path, workspacesDir) && roots.some((root) => root && isInside(path, root))) return path;
  throw invalidField("workspace", `must be the absolute path of a folder inside ${workspaceRoots.join(" or ")}`);
}

/** Whether a folder is the data folder, a private workspace or a checkout's repositories, or is in one of those. */
function isGateways(path: string, workspacesDir: string): boolean {
  // A private workspace is named by its session.
  if (path.split(sep).some((name) => isId(name) || name === REPOSITORIES) || existsSync(join(path, REPOSITORIES)))
    return true;
  return isInside(path, followLinks(dirname(workspacesDir))) && !isInside(dirname(path), followLinks(workspacesDir));
}

async function realFolder(path: string): Promise<string | undefined> {
  try {
    return (await stat(path)).isDirectory() ? await realpath(path) : undefined;
  } catch {
    return undefined;
  }
}
