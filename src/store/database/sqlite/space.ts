import { statfsSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { SqliteFile } from "./file.ts";
import type { SideThread } from "./side-thread.ts";

const MIB = 1024 * 1024;
/** With less free than this the disk is looked at before each write, and otherwise once a second. */
const WATCHED_BYTES = 2048 * MIB;
/** With less free than this, the journal is kept short. */
const TIGHT_BYTES = 128 * MIB;
/** What ordinary writes leave free, and what deletions do. */
const RESERVE_BYTES = 2 * MIB;
const LAST_RESERVE_BYTES = MIB / 4;
const PAGES_PER_STEP = 64;
const INCREMENTAL = 2;

const ROOMY = "pragma wal_autocheckpoint = 4000; pragma journal_size_limit = 16777216; pragma secure_delete = on";
/** Overwriting what is deleted would take as much journal as it frees. Those pages are cut off the file instead. */
const TIGHT = "pragma wal_autocheckpoint = 1; pragma journal_size_limit = 1048576; pragma secure_delete = fast";
const NO_PAGE_LIMIT = 0xfffffffe;

/**
 * The database's use of its disk. A deletion is a write too, and once the journal holds pages that the file has no room
 * for, nothing can be written at all. So the database calls the disk full a little before it is.
 */
export class Space {
  readonly #file: SqliteFile;
  readonly #thread: SideThread;
  readonly #write: (pragma: string) => Promise<unknown>;
  #isTight = false;
  #isReclaiming = false;
  #nextLook = 0;

  /** `write` runs a pragma in its turn among other writes. */
  constructor(file: SqliteFile, thread: SideThread, write: (pragma: string) => Promise<unknown>) {
    this.#file = file;
    this.#thread = thread;
    this.#write = write;
    file.exec(ROOMY);
  }

  /** Limits the next write to what the disk has room for, once in the journal and once in the file. */
  guard(): void {
    if (performance.now() < this.#nextLook) return;
    const file = this.#file;
    const free = this.#free();
    this.#nextLook = free < WATCHED_BYTES ? 0 : performance.now() + 1000;
    if (free < TIGHT_BYTES !== this.#isTight) {
      this.#isTight = !this.#isTight;
      file.exec(this.#isTight ? TIGHT : `${ROOMY}; pragma max_page_count = ${NO_PAGE_LIMIT}`);
    }
    if (!this.#isTight) return;
    const room = Math.max(0, free - (this.#isReclaiming ? LAST_RESERVE_BYTES : RESERVE_BYTES));
    // SQLite raises a limit that is below the pages in use, and ignores one of 0.
    file.exec(`pragma max_page_count = ${Math.max(1, Math.floor((file.bytes + room / 2) / file.pageBytes))}`);
  }

  async reclaim(deleteRows: () => Promise<void>): Promise<void> {
    this.#isReclaiming = true;
    try {
      // What the journal holds goes into the file while there is room for it.
      await this.#write("wal_checkpoint(passive)");
      await deleteRows();
      if (await this.#shrink()) await this.#write("wal_checkpoint(truncate)");
    } finally {
      this.#isReclaiming = false;
    }
  }

  /** Says whether it did. A few free pages are left, since the next writes will use them. */
  async #shrink(): Promise<boolean> {
    const file = this.#file;
    const [unused, all] = [file.pragma("freelist_count"), file.pragma("page_count")];
    if (unused < PAGES_PER_STEP) return false;
    if (file.pragma("auto_vacuum") === INCREMENTAL) {
      if (!this.#isTight && unused < all / 20) return false;
      for (let left = unused; left > 0; left -= PAGES_PER_STEP) {
        await this.#write(`incremental_vacuum(${PAGES_PER_STEP})`);
        await nextTurn();
      }
      return true;
    }
    // A file that release 0.1.0 made can only be rewritten whole, through the journal. After that it is like the others.
    if (unused < all / 4 || this.#free() < 1.1 * (all - unused) * file.pageBytes) return false;
    await this.#thread.run({ sql: "pragma auto_vacuum = incremental", parameters: [] });
    await this.#thread.run({ sql: "vacuum", parameters: [] }).catch(async (caught: unknown) => {
      await this.#write("wal_checkpoint(truncate)");
      throw caught;
    });
    return true;
  }

  /** Some file systems do not say. */
  #free(): number {
    try {
      const { blocks, bavail, bsize } = statfsSync(this.#file.path);
      return blocks > 0 ? bavail * bsize : Number.POSITIVE_INFINITY;
    } catch {
      return Number.POSITIVE_INFINITY;
    }
  }
}
