// Moves a gateway's database to and from SQL text, without any of the gateway's own code.
import { chmodSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { execa } from "execa";
import pg from "pg";

export interface Database {
  /** The variables that point the command at it. */
  readonly env: Record<string, string>;
  load(sql: string): Promise<void>;
  dump(options?: { schemaOnly?: boolean }): Promise<string>;
}

export interface Engine {
  readonly name: "sqlite" | "postgres";
  /** A new, empty database for the gateway whose data folder this is. */
  create(dataDir: string): Promise<Database>;
}

export const sqlite: Engine = {
  name: "sqlite",
  async create(dataDir) {
    const file = join(dataDir, "caretgate.db");
    return {
      env: {},
      async load(sql) {
        const db = new DatabaseSync(file);
        db.exec(`pragma journal_mode = wal; begin; ${sql} commit;`);
        db.close();
        chmodSync(file, 0o600);
      },
      async dump({ schemaOnly = false } = {}) {
        const db = new DatabaseSync(file);
        const objects = db.prepare("select type, name, sql from sqlite_schema where sql not null order by rowid").all();
        const statements = objects.flatMap(({ type, name, sql }) =>
          type === "table" && !schemaOnly ? [sql, ...insertsOf(db, name)] : [sql],
        );
        db.close();
        return statements.map((statement) => `${statement};\n`).join("");
      },
    };
  },
};

/** SQLite's own `quote` keeps each value's type and bytes. */
function insertsOf(db: DatabaseSync, table: string) {
  const columns = db.prepare("select name from pragma_table_info(?)").all(table);
  const values = columns.map(({ name }) => `quote("${name}")`).join(" || ', ' || ");
  const rows = db.prepare(`select ${values} as row from "${table}" order by rowid`).all();
  return rows.map(({ row }) => `INSERT INTO "${table}" VALUES (${row})`);
}

/** `server` is one from test/cluster/postgres.ts. */
export function postgres(server): Engine {
  return {
    name: "postgres",
    async create() {
      const url = await server.newDatabase();
      return {
        env: { CARETGATE_DATABASE_URL: url },
        async load(sql) {
          const client = new pg.Client(url);
          await client.connect();
          await client.query(sql).finally(() => client.end());
        },
        async dump({ schemaOnly = false } = {}) {
          // The server's `bin` may be a folder of links that has none for pg_dump.
          const program = join(realpathSync(join(server.bin, "initdb")), "../pg_dump");
          const { stdout } = await execa(program, [schemaOnly ? "--schema-only" : "--inserts", "--no-owner", url]);
          // Comments, psql's commands and session settings differ between versions of PostgreSQL.
          return `${stdout}\n`.replace(/^(--.*|\\.*|SET .*|SELECT pg_catalog\.set_config.*|)\n/gm, "");
        },
      };
    },
  };
}
