import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { CaretgateError } from "../../core/error.ts";
import { failure, systemFailure } from "../../core/failure.ts";
import { type Importer, newImporter } from "../../files/modules.ts";
import { readText } from "../../files/text.ts";

/** Reads an agent's folder once. It gathers the mistakes, and remembers each file so as to notice a change. */
export class FolderReader {
  readonly mistakes: string[] = [];
  readonly #stamps = new Map<string, string>();
  readonly import: Importer = newImporter((file) => this.watch(file));

  watch(path: string): string {
    if (!this.#stamps.has(path)) this.#stamps.set(path, stampOf(path));
    return path;
  }

  isCurrent(): boolean {
    return [...this.#stamps].every(([path, stamp]) => stampOf(path) === stamp);
  }

  text(file: string): string {
    return readText(this.watch(file));
  }

  list(dir: string): string[] {
    return entriesOf(this.watch(dir));
  }

  /** The entry of `dir` that has one of a file's names, if there is one. Two would leave one of them ignored. */
  find(dir: string, name: RegExp): string | undefined {
    const found = this.list(dir).filter((entry) => name.test(entry));
    if (found.length > 1) throw failure(`${dir}: has both ${found.join(" and ")}. Keep one of them.`);
    return found[0] && join(dir, found[0]);
  }

  /** Notes what `work` fails with, so that one mistake does not hide the next. */
  async attempt<T>(work: () => T | Promise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (caught) {
      if (!(caught instanceof CaretgateError)) throw caught;
      this.mistakes.push(caught.message);
      return undefined;
    }
  }
}

/** Leaves out what is hidden, and what starts with `_`, which is how authors keep helpers beside their agents. */
export function entriesOf(dir: string): string[] {
  try {
    return readdirSync(dir)
      .filter((name) => !/^[._]|^node_modules$/.test(name))
      .sort();
  } catch (caught) {
    throw systemFailure(`read the folder ${dir}`, caught);
  }
}

export function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}

function stampOf(path: string): string {
  try {
    const { ino, size, mtimeMs, ctimeMs } = statSync(path);
    return `${ino} ${size} ${mtimeMs} ${ctimeMs}`;
  } catch {
    return "";
  }
}
