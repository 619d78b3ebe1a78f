import { appendFileSync, copyFileSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";

const MAX_BYTES = 5_000_000;

/** A log's destination, with a size cap. A full file moves to `older`, whose earlier lines are dropped. */
export class LogFile {
  readonly path: string;
  readonly older: string;
  /** Whether this process has written to it. The first line makes the file. */
  isUsed = false;

  constructor(path: string) {
    this.path = path;
    this.older = `${path}.1`;
  }

  get size(): number {
    return statSync(this.path, { throwIfNoEntry: false })?.size ?? 0;
  }

  write(line: string): void {
    this.cap(Buffer.byteLength(line));
    try {
      appendFileSync(this.path, line, { mode: 0o600 });
      this.isUsed = true;
    } catch {
      process.stderr.write(line);
    }
  }

  /** Copies and empties the file, and does not rename it, since it may also be open as a process's standard error. */
  cap(coming = 0): void {
    try {
      if (this.size + coming <= MAX_BYTES) return;
      try {
        copyFileSync(this.path, this.older);
      } finally {
        truncateSync(this.path);
      }
    } catch {
      // A full disk must not end the gateway, and there is no other log to say so in.
    }
  }
}

export function backgroundLog(dataDir: string): LogFile {
  return new LogFile(join(dataDir, "gateway.log"));
}
