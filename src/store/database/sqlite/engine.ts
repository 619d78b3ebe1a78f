import { type Compilable, Kysely, SqliteAdapter, SqliteIntrospector, SqliteQueryCompiler, sql } from "kysely";
import type { Engine } from "../engine.ts";
import type { Database } from "../tables.ts";
import { WaitingDriver } from "./driver.ts";
import { SqliteFile } from "./file.ts";
import { SideThread } from "./side-thread.ts";
import { Space } from "./space.ts";

/** A database of up to this size is read whole in less time than a thread takes to start. */
const SMALL_BYTES = 8 * 1024 * 1024;

/** Kysely on `node:sqlite`. Several processes may open one file. */
export class SqliteEngine implements Engine {
  readonly db: Database;
  readonly locksRows = false;
  readonly #driver: WaitingDriver;
  readonly #thread: SideThread;
  readonly #space: Space;
  readonly #file: SqliteFile;

  constructor(path: string) {
    this.#file = new SqliteFile(path);
    this.#thread = new SideThread(path);
    this.#space = new Space(this.#file, this.#thread, (pragma) => sql.raw(`pragma ${pragma}`).execute(this.db));
    this.#driver = new WaitingDriver(this.#file, () => this.#space.guard());
    this.db = new Kysely({
      dialect: {
        createDriver: () => this.#driver,
        createAdapter: () => new Adapter(),
        createQueryCompiler: () => new SqliteQueryCompiler(),
        createIntrospector: (db) => new SqliteIntrospector(db),
      },
    });
  }

  async scan<Row>(query: Compilable<Row>): Promise<Row[]> {
    const compiled = query.compile();
    const isSmall = this.#file.pragma("page_count") * this.#file.pageBytes <= SMALL_BYTES;
    if (isSmall) return (await this.db.executeQuery(compiled)).rows;
    return (await this.#thread.run(compiled)) as Row[];
  }

  unlessLocked(writes: Promise<unknown>): Promise<unknown> {
    return this.#driver.unlessLocked(writes);
  }

  reclaim(deleteRows: () => Promise<void>): Promise<void> {
    return this.#space.reclaim(deleteRows);
  }

  async close(): Promise<void> {
    await this.#thread.close();
    await this.db.destroy();
  }
}

class Adapter extends SqliteAdapter {
  /** Migrations run in a transaction, so that a crash leaves none half done and two starts take turns. */
  override get supportsTransactionalDdl(): boolean {
    return true;
  }

  /** The driver shares out its one connection itself. */
  override get supportsMultipleConnections(): boolean {
    return true;
  }
}
