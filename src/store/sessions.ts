import type { Approval, SessionStatus } from "../core/session.ts";
import type { Database } from "./database/tables.ts";
import { EventLog } from "./event-log.ts";
import { claimFiring } from "./firings.ts";
import { IdempotencyKeys } from "./idempotency.ts";
import { Images } from "./images.ts";
import { SessionChange, type SessionRow, toApproval } from "./session-change.ts";
import { conditionsOf, type SessionSearch, STATUS } from "./session-search.ts";
import { Tickets } from "./tickets.ts";

export type NewSession = Pick<
  SessionRow,
  "id" | "owner" | "agent" | "key" | "channel" | "title" | "workspace" | "is_private" | "checkout"
>;

export type SessionSummary = SessionRow & { readonly status: SessionStatus };

type Change<T> = (change: SessionChange) => Promise<T>;

export interface Changed<T> {
  readonly result: T;
  readonly change: SessionChange;
}

/** Hosted sessions. Each changes only through `create` and `change`, one transaction at a time. */
export class SessionStore {
  readonly log: EventLog;
  readonly images: Images;
  readonly idempotencyKeys: IdempotencyKeys;
  readonly tickets: Tickets;
  readonly #db: Database;

  constructor(db: Database) {
    this.log = new EventLog(db);
    this.images = new Images(db);
    this.idempotencyKeys = new IdempotencyKeys(db);
    this.tickets = new Tickets(db);
    this.#db = db;
  }

  /** Gives nothing if the owner has a session of that agent under the same key. */
  create<T>(session: NewSession, change: Change<T>): Promise<Changed<T> | undefined> {
    return this.#transact(change, (db, now) =>
      db
        .insertInto("sessions")
        .values({ ...session, created_at: now, updated_at: now, last_seq: 0, completed_seq: 0 })
        .onConflict((conflict) => conflict.doNothing())
        .returningAll()
        .executeTakeFirst(),
    );
  }

  /** Gives nothing if there is no such session. The update locks its row until the change is done. */
  change<T>(id: string, change: Change<T>): Promise<Changed<T> | undefined> {
    return this.#transact(change, (db, now) =>
      db.updateTable("sessions").set({ updated_at: now }).where("id", "=", id).returningAll().executeTakeFirst(),
    );
  }

  /** The most recently active first. */
  find(
    filter: Partial<Pick<SessionRow, "id" | "owner" | "agent" | "key">>,
    { limit = 1, offset = 0, ...search }: SessionSearch = {},
  ): Promise<SessionSummary[]> {
    return this.#db
      .selectFrom("sessions")
      .selectAll()
      .select(STATUS.as("status"))
      .where((where) => where.and([where.and(filter), ...conditionsOf(search)]))
      .orderBy("updated_at", "desc")
      .orderBy("id")
      .limit(limit)
      .offset(offset)
      .execute();
  }

  /** How many turns of each of these sessions have not settled. One that has none is left out. */
  async countTurns(ids: readonly string[]): Promise<ReadonlyMap<string, number>> {
    if (ids.length === 0) return new Map();
    const rows = await this.#db
      .selectFrom("turns")
      .select(({ fn }) => ["session_id", fn.countAll().as("count")])
      .where("session_id", "in", ids)
      .groupBy("session_id")
      .execute();
    return new Map(rows.map(({ session_id, count }) => [session_id, Number(count)]));
  }

  /** The sessions that have a turn to run or to finish, longest waiting first. */
  withWork(): Promise<Pick<SessionRow, "id" | "agent" | "runner">[]> {
    return this.#db
      .selectFrom("sessions")
      .select(["id", "agent", "runner"])
      .where("id", "in", this.#db.selectFrom("turns").select("session_id"))
      .orderBy("updated_at")
      .execute();
  }

  async isUnsettled(session_id: string, id: string): Promise<boolean> {
    const turn = await this.#db
      .selectFrom("turns")
      .select("id")
      .where((where) => where.and({ session_id, id }))
      .executeTakeFirst();
    return turn !== undefined;
  }

  async approval(id: string): Promise<Approval | undefined> {
    const row = await this.#db.selectFrom("approvals").selectAll().where("id", "=", id).executeTakeFirst();
    return row && toApproval(row);
  }

  /** Whether calls of this identity have been allowed for the rest of the session. */
  async isCovered(session_id: string, covers: string): Promise<boolean> {
    const found = await this.#db
      .selectFrom("approvals")
      .select("id")
      .where((where) => where.and({ session_id, covers }))
      .executeTakeFirst();
    return found !== undefined;
  }

  /** Oldest first. */
  async pendingApprovals(filter: {
    readonly owner?: string;
    readonly kind?: Approval["kind"];
  }): Promise<(Approval & Pick<SessionRow, "agent" | "owner"> & { sessionTitle: string })[]> {
    const rows = await this.#db
      .selectFrom("approvals")
      .innerJoin("sessions", "sessions.id", "session_id")
      .selectAll("approvals")
      .select(["agent", "owner", "title"])
      .where((where) => where.and({ ...filter, is_spent: 0 }))
      .where("decision", "is", null)
      .where("expires_at", ">", Date.now())
      .orderBy("approvals.created_at")
      .execute();
    return rows.map((row) => ({
      ...toApproval(row),
      agent: row.agent,
      owner: row.owner,
      sessionTitle: JSON.parse(row.title),
    }));
  }

  /** Deletes an agent's sessions that have had no turn since a time, and gives them. */
  deleteIdle(agent: string, since: number, limit: number): Promise<SessionRow[]> {
    return this.#db.transaction().execute(async (db) => {
      const idle = db
        .selectFrom("sessions")
        .select("id")
        .where("agent", "=", agent)
        .where("updated_at", "<", since)
        .where("id", "not in", db.selectFrom("turns").select("session_id"))
        .limit(limit);
      // The time is checked again on the locked row, which a new message may just have changed.
      const rows = await db
        .deleteFrom("sessions")
        .where("id", "in", idle)
        .where("updated_at", "<", since)
        .returningAll()
        .execute();
      for (const { id } of rows) await db.deleteFrom("threads").where("id", "=", id).execute();
      return rows;
    });
  }

  /** Its checkpoints are in a retention group of the same id. */
  async delete(id: string): Promise<void> {
    await this.#db.transaction().execute(async (db) => {
      await db.deleteFrom("sessions").where("id", "=", id).execute();
      await db.deleteFrom("threads").where("id", "=", id).execute();
    });
  }

  /** True for only the first node to ask about a schedule's firing at this time. */
  claimFiring(schedule: string, at: number): Promise<boolean> {
    return claimFiring(this.#db, schedule, at);
  }

  #transact<T>(
    apply: Change<T>,
    lock: (db: Database, now: number) => Promise<SessionRow | undefined>,
  ): Promise<Changed<T> | undefined> {
    return this.#db.transaction().execute(async (db) => {
      const session = await lock(db, Date.now());
      if (!session) return undefined;
      const change = new SessionChange(db, session);
      const result = await apply(change);
      await change.save();
      return { result, change };
    });
  }
}
