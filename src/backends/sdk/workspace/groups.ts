import { type ChildProcess, spawnSync } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";

/** How often empty process groups are dropped from the list, since the system may reuse their ids. */
const PRUNE_MS = 1000;

/**
 * The SDK starts each shell as a process group of its own, which nothing would end along with this process. This
 * reports the groups that our children lead or have left behind, whenever they change.
 */
export function watchGroups(report: (groups: readonly number[]) => void): void {
  const groups = new Set<number>();
  subscribe("child_process", (message) => {
    const { process: child } = message as { process: ChildProcess };
    child.once("spawn", () => {
      if (child.pid !== undefined && signalGroup(child.pid, 0)) report([...groups.add(child.pid)]);
    });
  });
  setInterval(() => {
    const { size } = groups;
    for (const group of groups) if (!signalGroup(group, 0)) groups.delete(group);
    if (groups.size < size) report([...groups]);
  }, PRUNE_MS).unref();
}

export function killGroups(groups: readonly number[]): void {
  for (const group of groups) signalGroup(group, "SIGKILL");
}

/** Windows has no process groups, and can find a process's descendants only while it runs. */
export function killTree(root: ChildProcess | NodeJS.Process): void {
  const hasEnded = root.exitCode != null || ("signalCode" in root && root.signalCode !== null);
  if (root.pid === undefined || hasEnded) return;
  if (process.platform === "win32")
    spawnSync("taskkill", ["/T", "/F", "/PID", String(root.pid)], { windowsHide: true });
  else signalGroup(root.pid, "SIGKILL");
  if ("signalCode" in root) root.kill("SIGKILL");
}

/** Whether there is such a group. */
function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-group, signal);
  } catch {
    return false;
  }
}
