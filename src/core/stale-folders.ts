import { randomBytes } from "node:crypto";

/** Starts the name of each folder that this process makes. The random part tells it from an earlier one of the same id. */
export const PROCESS_MARK = `${process.pid}-${randomBytes(4).toString("hex")}-`;

/** Whether a name starts with the mark of a process that has gone. */
export function isAbandoned(name: string): boolean {
  const pid = Number(/^(\d+)-/.exec(name)?.[1]);
  if (!pid) return false;
  if (pid === process.pid) return !name.startsWith(PROCESS_MARK);
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}
