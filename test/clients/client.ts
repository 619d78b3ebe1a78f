// What the tests of every real client share: a workspace, and a way to run the client cut off from the user's own.
import { mkdirSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { execa } from "execa";
import { expect } from "vitest";
import { BIN, isolated, scratchDir } from "../support/command.ts";

/** Holds the copies of the clients that this folder's package installs. */
const CLIENTS = join(import.meta.dirname, "node_modules/.bin");

export function workspaceWith(files: Record<string, string | Buffer>) {
  const workspace = scratchDir();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(workspace, name)), { recursive: true });
    writeFileSync(join(workspace, name), content);
  }
  return workspace;
}

/**
 * Returns a function that runs a command to a successful end, and gives its output. Its `attempt` gives the whole
 * result of a run that may fail. All runs share one HOME, so a session can resume.
 */
export function client([command, ...leading]: string[], workspace: string, env: Record<string, string>) {
  const options = isolated({ PATH: CLIENTS + delimiter + process.env.PATH, ...env });
  const attempt = (...args: string[]) =>
    execa(command, [...leading, ...args], { ...options, cwd: workspace, all: true, timeout: 120_000 });
  const succeed = async (...args: string[]) => {
    const result = await attempt(...args);
    expect(result.exitCode, result.message).toBe(0);
    return result.stdout;
  };
  return Object.assign(succeed, { attempt });
}

/** The same through `caretgate launch`, which finds the gateway that `serveScript` started. */
export function launched([name, ...leading]: string[], { baseUrl, apiKey }, workspace, { model = "auto", env = {} }) {
  const launch = [process.execPath, BIN, "launch", name, "--port", new URL(baseUrl).port, "--model", model];
  return client([...launch, "--", ...leading], workspace, { CARETGATE_API_KEY: apiKey, ...env });
}

/** How each run with tools has ended. Titles and summaries are asked for without any. */
export function turns({ simulator }) {
  return simulator.runs.filter((run) => run.tools.length > 0).map((run) => run.error ?? run.state);
}
