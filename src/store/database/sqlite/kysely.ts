import {
  type Compilable,
  type CompiledQuery,
  type DatabaseConnection,
  type Driver,
  DummyDriver,
  isCompilable,
  Kysely,
  type QueryResult,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
} from "kysely";
import type { Tables } from "../tables.ts";

/** Kysely for SQLite. A compiled query goes straight to `connection`, since Kysely's layers cost as much as it does. */
export class SqliteKysely extends Kysely<Tables> {
  readonly #connection: DatabaseConnection;

  /** Without a `driver`, every other query goes to `connection` too. */
  constructor(connection: DatabaseConnection, driver: Driver = new FixedDriver(connection)) {
    super({
      dialect: {
        createDriver: () => driver,
        createAdapter: () => new Adapter(),
        createQueryCompiler: () => new SqliteQueryCompiler(),
        createIntrospector: (db) => new SqliteIntrospector(db),
      },
    });
    this.#connection = connection;
  }

  override executeQuery<Row>(query: CompiledQuery<Row> | Compilable<Row>): Promise<QueryResult<Row>> {
    return this.#connection.executeQuery(isCompilable(query) ? query.compile() : query);
  }
}

class FixedDriver extends DummyDriver {
  readonly #connection: DatabaseConnection;

  constructor(connection: DatabaseConnection) {
    super();
    this.#connection = connection;
  }

  override async acquireConnection(): Promise<DatabaseConnection> {
    return this.#connection;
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
