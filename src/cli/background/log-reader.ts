import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import type { LogFile } from "../../app/log-file.ts";
import { hasCode, systemFailure } from "../../core/failure.ts";

const NEWLINE = 0x0a;

/** Reads a log's lines as they are added, and keeps its place when the log reaches its cap. */
export class LogReader {
  readonly #log: LogFile;
  #offset: number;

  private constructor(log: LogFile, offset: number) {
    this.#log = log;
    this.#offset = offset;
  }

  /** Begins with the older file. */
  static fromStart(log: LogFile): LogReader {
    return new LogReader(log, -1);
  }

  static fromEnd(log: LogFile): LogReader {
    return new LogReader(log, log.size);
  }

  /** The whole lines since the last call. */
  read(): string[] {
    const { path, older, size } = this.#log;
    const hasMoved = this.#offset < 0 || size < this.#offset;
    const moved = hasMoved ? bytesOf(older, Math.max(this.#offset, 0)) : Buffer.alloc(0);
    if (hasMoved) this.#offset = 0;
    const added = bytesOf(path, this.#offset);
    const whole = added.subarray(0, added.lastIndexOf(NEWLINE) + 1);
    this.#offset += whole.length;
    return Buffer.concat([moved, whole]).toString().split(/\r?\n/).slice(0, -1);
  }
}

function bytesOf(file: string, offset: number): Buffer {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(file, "r");
    const bytes = Buffer.alloc(Math.max(fstatSync(descriptor).size - offset, 0));
    return bytes.subarray(0, readSync(descriptor, bytes, 0, bytes.length, offset));
  } catch (caught) {
    if (hasCode(caught, "ENOENT")) return Buffer.alloc(0);
    throw systemFailure(`read ${file}`, caught);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
