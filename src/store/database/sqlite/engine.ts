import { type Compilable, sql } from "kysely";
import type { Engine } from "../engine.ts";
import type { Database } from "../tables.ts";
import { type Connection, WaitingDriver } from "./driver.ts";
import { SqliteFile } from "./file.ts";
import { SqliteKysely } from "./kysely.ts";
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
  /** What `transaction` uses each time. Only one can be open, so they share it. */
  readonly #writer: { readonly connection: Connection; readonly db: Database };

  constructor(path: string) {
    this.#file = new SqliteFile(path);
    this.#thread = new SideThread(path);
    this.#space = new Space(this.#file, this.#thread, (pragma) => sql.raw(`pragma ${pragma}`).execute(this.db));
    this.#driver = new WaitingDriver(this.#file, () => this.#space.guard());
    this.db = new SqliteKysely(this.#driver.connect(), this.#driver);
    const connection = this.#driver.connect();
    this.#writer = { connection, db: new SqliteKysely(connection) };
  }

  async transaction(work: (db: Database) => Promise<void>): Promise<void> {
    const { connection, db } = this.#writer;
    await this.#driver.beginTransaction(connection);
    try {
      await work(db);
      await this.#driver.commitTransaction(connection);
    } catch (caught) {
      await this.#driver.rollbackTransaction(connection);
      throw caught;
    }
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
