import type { ReportedWindows } from "../accounts/model-window.ts";
import type { Archive } from "../core/dialect.ts";
import { Bookmarks } from "./bookmarks.ts";
import { Checkpoints } from "./checkpoints.ts";
import { Commits } from "./database/commits.ts";
import type { Engine } from "./database/engine.ts";
import { migrate } from "./database/migrations.ts";
import { SqliteEngine } from "./database/sqlite/engine.ts";
import type { Database } from "./database/tables.ts";
import { Keys } from "./keys.ts";
import { Ledger } from "./ledger.ts";
import { ReplyStore } from "./replies.ts";
import { Responses } from "./responses.ts";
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
  readonly replies: ReplyStore;
  readonly bookmarks: Bookmarks;
  readonly users: Users;
  readonly keys: Keys;
  readonly db: Database;
  readonly #engine: Engine;
  readonly #responses: Responses;
  readonly #commits: Commits;
  readonly #keepContent: boolean;
  readonly #responseGroups: RetentionGroups;
  readonly #checkpointGroups: RetentionGroups;
  #pruning: Promise<void> | undefined;

  /** Makes the database, or brings it up to date. */
  static async open(options: StoreOptions): Promise<Store> {
    const { url, file } = options;
    const engine = url ? (await import("./database/postgres.ts")).postgresEngine(url) : new SqliteEngine(file);
    await migrate(engine.db).catch(async (caught: unknown) => {
      await engine.close();
      throw caught;
    });
    return new Store(engine, options);
  }

  private constructor(engine: Engine, options: StoreOptions) {
    const { db } = engine;
    this.db = db;
    this.#engine = engine;
    this.#commits = new Commits(engine);
    this.bookmarks = new Bookmarks(db);
    this.users = new Users(db);
    this.keys = new Keys(db);
    this.#keepContent = options.keepContent;
    this.#responseGroups = new RetentionGroups(db, this.#commits, "responses", options);
    this.#checkpointGroups = new RetentionGroups(db, this.#commits, "checkpoints", options);
    this.ledger = new Ledger(engine, this.#commits);
    this.#responses = new Responses(db, this.#responseGroups);
    this.sessions = new SessionStore(db);
    this.replies = new ReplyStore(db);
  }

  archive(owner: string): Archive {
    return this.#responses.archiveOf(owner, this.#keepContent);
  }

  /** `scope` names the upstream that can read them. Gives nothing if no content is to be kept. */
  checkpoints(scope: string): Checkpoints | undefined {
    return this.#keepContent ? new Checkpoints(this.db, this.#checkpointGroups, scope) : undefined;
  }

  reportedWindows(): Promise<ReportedWindows> {
    return reportedWindows(this.db);
  }

  /** Deletes what is past its time or over the cap, and gives the space back. Reads never see what is past its time. */
  prune(): Promise<void> {
    this.#pruning ??= this.#engine
      .reclaim(async () => {
        await this.#responseGroups.prune();
        await this.#checkpointGroups.prune();
        await this.ledger.prune();
      })
      .finally(() => {
        this.#pruning = undefined;
      });
    return this.#pruning;
  }

  async close(): Promise<void> {
    await this.#pruning?.catch(() => {});
    await this.#commits.flush();
    await this.#engine.close();
  }
}
