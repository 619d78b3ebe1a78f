import { Kysely } from "kysely";
import type { ReportedWindows } from "../accounts/catalog.ts";
import type { Archive } from "../core/dialect.ts";
import { Checkpoints } from "./checkpoints.ts";
import { Commits } from "./database/commits.ts";
import { migrate } from "./database/migrations.ts";
import { NodeSqliteDialect } from "./database/sqlite.ts";
import type { Database } from "./database/tables.ts";
import { Keys } from "./keys.ts";
import { Ledger } from "./ledger.ts";
import { ResponseArchive } from "./responses.ts";
import { type Retention, RetentionGroups } from "./retention-groups.ts";
import { SessionStore } from "./sessions.ts";
import { Users } from "./users.ts";
import { reportedWindows } from "./windows.ts";

export interface StoreOptions extends Retention {
  /** SQLite's, unless there is the `url` of a PostgreSQL database. */
  readonly file: string;
  readonly url?: string | undefined;
  /** If false, no conversation content is written. */
  readonly keepContent: boolean;
}

/** Everything that outlives the process. */
export class Store {
  readonly ledger: Ledger;
  readonly sessions: SessionStore;
  readonly users: Users;
  readonly keys: Keys;
  readonly db: Database;
  readonly #commits: Commits;
  readonly #keepContent: boolean;
  readonly #responseGroups: RetentionGroups;
  readonly #checkpointGroups: RetentionGroups;

  /** Makes the database, or brings it up to date. */
  static async open(options: StoreOptions): Promise<Store> {
    const { url, file } = options;
    const dialect = url ? (await import("./database/postgres.ts")).postgresDialect(url) : new NodeSqliteDialect(file);
    const db: Database = new Kysely({ dialect });
    await migrate(db).catch(async (caught: unknown) => {
      await db.destroy();
      throw caught;
    });
    return new Store(db, options);
  }

  private constructor(db: Database, options: StoreOptions) {
    this.db = db;
    this.#commits = new Commits(db);
    this.users = new Users(db);
    this.keys = new Keys(db);
    this.#keepContent = options.keepContent;
    this.#responseGroups = new RetentionGroups(db, this.#commits, "responses", options);
    this.#checkpointGroups = new RetentionGroups(db, this.#commits, "checkpoints", options);
    this.ledger = new Ledger(db, this.#commits);
    this.sessions = new SessionStore(db);
  }

  archive(owner: string): Archive {
    return new ResponseArchive(this.db, this.#responseGroups, owner, this.#keepContent);
  }

  /** `scope` names the upstream that can read them. Gives nothing if no content is to be kept. */
  checkpoints(scope: string): Checkpoints | undefined {
    return this.#keepContent ? new Checkpoints(this.db, this.#checkpointGroups, scope) : undefined;
  }

  reportedWindows(): Promise<ReportedWindows> {
    return reportedWindows(this.db);
  }

  /** Deletes what is past its time. Reads never see that anyway, so this only frees the space. */
  async prune(): Promise<void> {
    await this.#responseGroups.prune();
    await this.#checkpointGroups.prune();
    await this.ledger.prune();
  }

  async close(): Promise<void> {
    await this.#commits.flush();
    await this.db.destroy();
  }
}
