// What the tests of every real client share: a workspace, and a way to run the client cut off from the user's own.
import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { execa } from "execa";
import { expect } from "vitest";
import { isolated, scratchDir } from "../support/command.ts";

/** Holds the copies of the clients that this folder's package installs. */
const CLIENTS = join(import.meta.dirname, "node_modules/.bin");

export function workspaceWith(files: Record<string, string>) {
  const workspace = scratchDir();
  for (const [name, content] of Object.entries(files)) writeFileSync(join(workspace, name), content);
  return workspace;
}

/** Returns a function that runs the client to a successful end. Its calls share one HOME, so a session can resume. */
export function client(name: string, workspace: string, env: Record<string, string>) {
  const options = isolated({ PATH: CLIENTS + delimiter + process.env.PATH, ...env });
  return async (...args: string[]) => {
    const result = await execa(join(CLIENTS, name), args, { ...options, cwd: workspace, timeout: 120_000 });
    expect(result.exitCode, result.message).toBe(0);
    return result.stdout;
  };
}
