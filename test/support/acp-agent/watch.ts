// For tests that look at the agent itself: what it did, and what it left behind.
import { existsSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { acpBackend } from "../acp-agent.ts";

export const PATIENTLY = { timeout: 20_000 };

/** A file for the `log` quirk, and its entries that have a given key. */
export function agentLog() {
  const log = join(mkdtempSync(join(homedir(), "agent-")), "log");
  writeFileSync(log, "");
  const lines = () => readFileSync(log, "utf8").split("\n").slice(0, -1);
  const noted = (key) =>
    lines()
      .map((line) => JSON.parse(line))
      .filter((entry) => key in entry);
  return { log, noted };
}

/** A backend until the end of the test. With the default of one process, it starts no further spare. */
export async function watchedBackend(simulator, { quirks = {}, timing = {}, ...options } = {}) {
  const { log, noted } = agentLog();
  const backend = await acpBackend(simulator, {
    maxProcesses: 1,
    ...options,
    quirks: { log, ...quirks },
    timing: { quietMs: 5, ...timing },
  });
  onTestFinished(() => backend.close());
  return { backend, noted };
}

export function isRunning(pid) {
  try {
    process.kill(pid, 0);
    // Where nobody reaps orphans, a dead one stays listed.
    return !(existsSync("/proc") && /\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8")));
  } catch {
    return false;
  }
}

/** Takes a `started` entry. */
export function expectGone({ pid, started }) {
  return expect.poll(() => [isRunning(pid), existsSync(dirname(started.cwd))], PATIENTLY).toEqual([false, false]);
}
