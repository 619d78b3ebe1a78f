import type { JsonObject } from "../core/transcript.ts";
import type { Database, Tables } from "./tables.ts";

export type SessionRow = Tables["sessions"];

export type StoredEvent = object & { readonly seq: number; readonly at: number };

/** A message for the model or, with `call`, a description of a tool call that is made without one. */
export interface Task {
  readonly message: string;
  readonly call?: { readonly tool: string; readonly args: JsonObject } | undefined;
}

export interface QueuedTurn {
  readonly id: string;
  /** The number of the event that queued it. */
  readonly position: number;
  readonly task: Task;
}

export interface ApprovalRequest {
  readonly callId: string;
  readonly tool: string;
  readonly args: JsonObject;
  /** It is a built-in tool's that no sandbox keeps to the workspace, and so could reach what belongs to other people. */
  readonly isUnconfined: boolean;
  readonly subagent?: string | undefined;
}

export interface Approval extends ApprovalRequest {
  readonly id: string;
  readonly sessionId: string;
  readonly turnId: string;
  readonly createdAt: number;
  readonly expiresAt: number;
  readonly decision: "allow" | "deny" | undefined;
  readonly reason: string | undefined;
}

/** One session within a transaction that has it locked. Changes to `session` and `appended` are saved at its end. */
export class SessionChange {
  readonly session: SessionRow;
  readonly appended: StoredEvent[] = [];
  readonly #db: Database;

  constructor(db: Database, session: SessionRow) {
    this.#db = db;
    this.session = session;
  }

  /** Returns the event's number. */
  append(body: object): number {
    this.appended.push({ seq: ++this.session.last_seq, at: this.session.updated_at, ...body });
    return this.session.last_seq;
  }

  async events(after: number): Promise<StoredEvent[]> {
    const rows = await this.#db
      .selectFrom("events")
      .selectAll()
      .where("session_id", "=", this.session.id)
      .where("seq", ">", after)
      .orderBy("seq")
      .execute();
    return [...rows.map(toEvent), ...this.appended];
  }

  /** The running turn, if there is one, and then those that wait. */
  async turns(): Promise<QueuedTurn[]> {
    const rows = await this.#db
      .selectFrom("turns")
      .selectAll()
      .where("session_id", "=", this.session.id)
      .orderBy("position")
      .execute();
    return rows.map(({ id, position, task }) => ({ id, position, task: JSON.parse(task) }));
  }

  async addTurn({ id, position, task }: QueuedTurn): Promise<void> {
    await this.#db
      .insertInto("turns")
      .values({ id, position, session_id: this.session.id, task: JSON.stringify(task) })
      .execute();
  }

  async removeTurn(id: string): Promise<void> {
    await this.#db.deleteFrom("turns").where("id", "=", id).execute();
  }

  /** Those that are undecided, or whose decision has not been acted on. */
  async unspentApprovals(): Promise<Approval[]> {
    const rows = await this.#db
      .selectFrom("approvals")
      .selectAll()
      .where((where) => where.and({ session_id: this.session.id, is_spent: 0 }))
      .orderBy("created_at")
      .execute();
    return rows.map(toApproval);
  }

  async addApproval(id: string, turn_id: string, request: ApprovalRequest, expires_at: number): Promise<void> {
    const { id: session_id, updated_at: created_at } = this.session;
    await this.#db
      .insertInto("approvals")
      .values({ id, session_id, turn_id, request: JSON.stringify(request), created_at, expires_at, is_spent: 0 })
      .execute();
  }

  async decideApproval(id: string, decision: "allow" | "deny", reason: string | undefined): Promise<void> {
    const values = { decision, reason: reason === undefined ? null : JSON.stringify(reason) };
    await this.#db.updateTable("approvals").set(values).where("id", "=", id).execute();
  }

  async spendApproval(id: string): Promise<void> {
    await this.#db.updateTable("approvals").set({ is_spent: 1 }).where("id", "=", id).execute();
  }

  async save(): Promise<void> {
    const { id, last_seq, completed_seq, runner, turn_id } = this.session;
    for (const { seq, at, ...body } of this.appended) {
      await this.#db
        .insertInto("events")
        .values({ session_id: id, seq, at, body: JSON.stringify(body) })
        .execute();
    }
    await this.#db
      .updateTable("sessions")
      .set({ last_seq, completed_seq, runner, turn_id })
      .where("id", "=", id)
      .execute();
  }
}

export function toEvent({ seq, at, body }: Tables["events"]): StoredEvent {
  return { seq, at, ...JSON.parse(body) };
}

export function toApproval(row: Tables["approvals"]): Approval {
  return {
    ...(JSON.parse(row.request) as ApprovalRequest),
    id: row.id,
    sessionId: row.session_id,
    turnId: row.turn_id,
    createdAt: row.created_at,
    expiresAt: row.expires_at,
    decision: row.decision ?? undefined,
    reason: row.reason === null ? undefined : JSON.parse(row.reason),
  };
}
