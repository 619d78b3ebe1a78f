import { Kysely } from "kysely";
import type { Archive } from "../core/dialect.ts";
import { migrate } from "./migrations.ts";
import { ResponseArchive } from "./responses.ts";
import { NodeSqliteDialect } from "./sqlite.ts";
import type { Database } from "./tables.ts";
import { type Retention, Threads } from "./threads.ts";

export interface StoreOptions extends Retention {
  readonly file: string;
  /** If false, no conversation content is written. */
  readonly keepContent: boolean;
}

/** Everything that outlives the process. */
export class Store {
  readonly #db: Database;
  readonly #keepContent: boolean;
  readonly #responseThreads: Threads;

  /** Makes the database, or brings it up to date. */
  static async open(options: StoreOptions): Promise<Store> {
    const db: Database = new Kysely({ dialect: new NodeSqliteDialect(options.file) });
    await migrate(db).catch(async (caught: unknown) => {
      await db.destroy();
      throw caught;
    });
    return new Store(db, options);
  }

  private constructor(db: Database, options: StoreOptions) {
    this.#db = db;
    this.#keepContent = options.keepContent;
    this.#responseThreads = new Threads(db, "responses", options);
  }

  archive(owner: string): Archive {
    return new ResponseArchive(this.#db, this.#responseThreads, owner, this.#keepContent);
  }

  /** Deletes what is past its time. Reads never see that anyway, so this only frees the space. */
  async prune(): Promise<void> {
    await this.#responseThreads.prune();
  }

  close(): Promise<void> {
    return this.#db.destroy();
  }
}
