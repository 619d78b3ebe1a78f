import { Kysely, PostgresDialect, type PostgresPoolClient } from "kysely";
import pg from "pg";
import { databaseDown } from "../../core/error.ts";
import type { Engine } from "./engine.ts";
import type { Database } from "./tables.ts";

/** After this, PostgreSQL ends the session of a node that has frozen or lost its network, and so frees its locks. */
export const SILENCE_MS = 15_000;

export function connectionSettings(url: string): pg.ClientConfig {
  const types = new pg.TypeOverrides();
  // Our 64-bit columns hold times and counts, which fit a number.
  types.setTypeParser(pg.types.builtins.INT8, Number);
  return {
    connectionString: url,
    application_name: "caretgate",
    connectionTimeoutMillis: 5000,
    query_timeout: 4 * SILENCE_MS,
    idle_in_transaction_session_timeout: SILENCE_MS,
    keepAlive: true,
    types,
  };
}

/** The server runs each query apart from this process, and looks after its own disk. */
export function postgresEngine(url: string): Engine {
  const db: Database = new Kysely({ dialect: postgresDialect(url) });
  return {
    db,
    locksRows: true,
    transaction: (work) => db.transaction().execute(work),
    scan: async (query) => (await db.executeQuery(query.compile())).rows,
    unlessLocked: (writes) => writes,
    reclaim: (deleteRows) => deleteRows(),
    close: () => db.destroy(),
  };
}

/** Kysely on a pool that outlasts an outage, and reports one as `unavailable`. */
function postgresDialect(url: string): PostgresDialect {
  const pool = new pg.Pool(connectionSettings(url));
  // A connection that breaks while it is not running a query fails the next one, or is dropped from the pool.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));

  async function connect(): Promise<PostgresPoolClient> {
    const client = await pool.connect().catch((caught: unknown) => Promise.reject(databaseDown(caught)));
    let isBroken = false;
    const query = (sql: string, parameters: unknown[]): Promise<unknown> =>
      client.query(sql, parameters).catch((caught: unknown) => {
        // These classes of error are the connection's, the server's resources' and the operator's, not the query's.
        isBroken = !(caught instanceof pg.DatabaseError) || /^(08|53|57)/.test(caught.code ?? "");
        throw isBroken ? databaseDown(caught) : caught;
      });
    return { query, release: () => client.release(isBroken) } as PostgresPoolClient;
  }
  return new PostgresDialect({ pool: { connect, end: () => pool.end(), options: pool.options } });
}
