// Another program's settings file, as its user keeps it: with comments, a byte order mark, or behind a link.
import { readFileSync, readlinkSync, realpathSync, rmSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { writeFileSync } from "atomically";
import { CaretgateError } from "../../core/error.ts";
import { failure, hasCode, systemFailure } from "../../core/failure.ts";
import { DOTENV_FORMAT } from "./dotenv.ts";
import { type Format, type Path, valueAt } from "./format.ts";
import { JSON_FORMAT } from "./json.ts";
import { TOML_FORMAT } from "./toml.ts";

const BYTE_ORDER_MARK = "\uFEFF";

export interface Edit {
  readonly path: Path;
  readonly value: unknown;
}

/** One version of a file's text. Changes make new versions, and only `save` writes. */
export class SettingsFile {
  readonly file: string;
  /** Every character of the file, or nothing if it does not exist. */
  readonly text: string | undefined;
  readonly #format: Format;
  readonly #mark: string;
  readonly #body: string;
  readonly #document: unknown;

  /** Fails for text that is not in the format which the file's name implies. */
  constructor(file: string, text: string | undefined) {
    this.file = file;
    this.text = text;
    this.#format = file.endsWith(".toml") ? TOML_FORMAT : file.endsWith(".env") ? DOTENV_FORMAT : JSON_FORMAT;
    this.#mark = text?.startsWith(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK : "";
    const body = text?.slice(this.#mark.length) ?? "";
    this.#body = body.trim() ? body : this.#format.blank + body;
    this.#document = this.#explained(() => this.#format.parse(this.#body));
  }

  static read(file: string): SettingsFile {
    return new SettingsFile(file, readExactly(file));
  }

  /** Gives nothing for a file that cannot be used, where that is for its own program to report. */
  static readIfSound(file: string): SettingsFile | undefined {
    try {
      return SettingsFile.read(file);
    } catch (caught) {
      if (caught instanceof CaretgateError) return undefined;
      throw caught;
    }
  }

  get(...path: Path): unknown {
    return valueAt(this.#document, path);
  }

  has({ path, value }: Edit): boolean {
    // Parsers differ in the prototypes that they give to objects.
    return isDeepStrictEqual(structuredClone(this.get(...path)), value);
  }

  with(edits: readonly Edit[]): SettingsFile {
    const needed = edits.filter((edit) => !this.has(edit));
    if (needed.length === 0) return this;
    const set = (text: string, { path, value }: Edit): string => this.#format.set(text, path, value);
    return this.#explained(() => {
      const next = new SettingsFile(this.file, this.#mark + needed.reduce(set, this.#body));
      const missed = edits.find((edit) => !next.has(edit));
      if (missed) throw new SyntaxError(`${missed.path.join(".")} is written in a way that cannot be changed`);
      return next;
    });
  }

  /** With these settings as `original` has them. If nothing else differs, that is `original`, which may not exist. */
  restored(paths: readonly Path[], original: SettingsFile): SettingsFile {
    if (this.text === undefined) return this;
    const restore = (text: string, path: Path): string => this.#format.restore(text, path, original.#body);
    const body = this.#explained(() => paths.reduceRight(restore, this.#body));
    return body === original.#body ? original : new SettingsFile(this.file, this.#mark + body);
  }

  /** Replaces or removes the file in one step, behind any link. It keeps its owner, and its mode unless one is given. */
  save(mode?: number): void {
    try {
      const file = behindLinks(this.file);
      if (this.text === undefined) rmSync(file, { force: true });
      else writeFileSync(file, this.text, mode === undefined ? {} : { mode });
    } catch (caught) {
      throw systemFailure(`write ${this.file}`, caught);
    }
  }

  #explained<T>(work: () => T): T {
    try {
      return work();
    } catch (caught) {
      if (!(caught instanceof SyntaxError)) throw caught;
      throw failure(`Cannot use ${this.file}: ${caught.message}. It has not been changed.`);
    }
  }
}

/** The file that a path leads to, even if that does not exist yet. */
function behindLinks(file: string): string {
  try {
    return behindLinks(resolve(realpathSync(dirname(file)), readlinkSync(file)));
  } catch (caught) {
    if (hasCode(caught, "EINVAL") || hasCode(caught, "ENOENT")) return file;
    throw caught;
  }
}

function readExactly(file: string): string | undefined {
  try {
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(readFileSync(file));
    // UTF-16 without a byte order mark is valid UTF-8, full of these.
    if (!text.includes("\0")) return text;
  } catch (caught) {
    if (hasCode(caught, "ENOENT")) return undefined;
    if (!hasCode(caught, "ERR_ENCODING_INVALID_ENCODED_DATA")) throw systemFailure(`read ${file}`, caught);
  }
  throw failure(`Cannot use ${file}: it is not UTF-8 text. Save it as UTF-8.`);
}
