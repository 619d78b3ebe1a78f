import type { Selectable } from "kysely";
import type {
  Approval,
  ApprovalRequest,
  ApprovalState,
  Decision,
  NewEvent,
  SessionEvent,
  Task,
  UnsettledTurn,
} from "../core/session.ts";
import type { Database, Tables } from "./database/tables.ts";
import { EventLog } from "./event-log.ts";
import { type Claim, IdempotencyKeys } from "./idempotency.ts";
import { type Image, Images } from "./images.ts";
import { ReplyStore } from "./replies.ts";

export type SessionRow = Tables["sessions"];
type ApprovalRow = Selectable<Tables["approvals"]>;

/** One session within a transaction that has it locked. Changes to `session` and `appended` are saved at its end. */
export class SessionChange {
  readonly session: SessionRow;
  readonly appended: SessionEvent[] = [];
  /** The tasks of the turns that the change has met, by the turns' ids. */
  readonly tasks = new Map<string, Task>();
  readonly #db: Database;

  constructor(db: Database, session: SessionRow) {
    this.#db = db;
    this.session = session;
  }

  /** Returns the event's number. */
  append(body: NewEvent): number {
    this.appended.push({ seq: ++this.session.last_seq, at: this.session.updated_at, ...body });
    return this.session.last_seq;
  }

  async *events(after: number): AsyncGenerator<SessionEvent> {
    yield* new EventLog(this.#db).scan(this.session.id, { after });
    yield* this.appended;
  }

  /** Throws `AlreadyClaimed` if the key is taken. */
  claim(claim: Claim, turnId: string): Promise<void> {
    return new IdempotencyKeys(this.#db).claim(claim, this.session.id, turnId);
  }

  addImage(image: Image): Promise<void> {
    return new Images(this.#db).add(this.session.id, image);
  }

  /** The running turn, if there is one, and then those that wait. */
  async turns(): Promise<UnsettledTurn[]> {
    const rows = await this.#db
      .selectFrom("turns")
      .selectAll()
      .where("session_id", "=", this.session.id)
      .orderBy("position")
      .execute();
    const turns = rows.map(({ id, position, task, is_queued }) => ({
      id,
      position,
      task: JSON.parse(task),
      isQueued: is_queued === 1,
    }));
    for (const { id, task } of turns) this.tasks.set(id, task);
    return turns;
  }

  async addTurn({ id, position, task }: UnsettledTurn): Promise<void> {
    this.tasks.set(id, task);
    await this.#db
      .insertInto("turns")
      .values({ id, position, session_id: this.session.id, task: JSON.stringify(task) })
      .execute();
    // A direct call of a tool has nothing to say to the channel's thread.
    if (this.session.channel !== null && !task.call) await new ReplyStore(this.#db).add(this.session, id, position);
  }

  async setQueued(id: string, isQueued: boolean): Promise<void> {
    await this.#db
      .updateTable("turns")
      .set({ is_queued: isQueued ? 1 : 0 })
      .where("id", "=", id)
      .execute();
  }

  async removeTurn(id: string): Promise<void> {
    await this.#db.deleteFrom("turns").where("id", "=", id).execute();
  }

  /** Those that are undecided, or whose decision has not been acted on. */
  async openApprovals(): Promise<Approval[]> {
    const rows = await this.#db
      .selectFrom("approvals")
      .selectAll()
      .where((where) => where.and({ session_id: this.session.id, is_spent: 0 }))
      .orderBy("created_at")
      .execute();
    return rows.map(toApproval);
  }

  async addApproval(
    { id, kind, turnId, expiresAt }: Pick<Approval, "id" | "kind" | "turnId" | "expiresAt">,
    request: ApprovalRequest,
  ): Promise<void> {
    const { id: session_id, updated_at: created_at } = this.session;
    await this.#db
      .insertInto("approvals")
      .values({
        id,
        kind,
        session_id,
        turn_id: turnId,
        request: JSON.stringify(request),
        created_at,
        expires_at: expiresAt,
        is_spent: 0,
      })
      .execute();
  }

  async decideApproval(id: string, { decision, reason, scope, endTurn }: Decision): Promise<void> {
    const values = {
      decision,
      reason: reason === undefined ? null : JSON.stringify(reason),
      scope: scope ?? null,
      ends_turn: endTurn ? 1 : 0,
    } as const;
    await this.#db.updateTable("approvals").set(values).where("id", "=", id).execute();
  }

  async closeApproval(id: string, covers?: string): Promise<void> {
    await this.#db.updateTable("approvals").set({ is_spent: 1, covers }).where("id", "=", id).execute();
  }

  /** An event's type is written first, so that a query can find it without parsing. */
  async save(): Promise<void> {
    const { id, last_seq, completed_seq, runner, turn_id } = this.session;
    for (const { seq, at, type, ...body } of this.appended) {
      await this.#db
        .insertInto("events")
        .values({ session_id: id, seq, at, body: JSON.stringify({ type, ...body }) })
        .execute();
    }
    await this.#db
      .updateTable("sessions")
      .set({ last_seq, completed_seq, runner, turn_id })
      .where("id", "=", id)
      .execute();
  }
}

export function toApproval(row: ApprovalRow): Approval {
  return {
    ...(JSON.parse(row.request) as ApprovalRequest),
    id: row.id,
    kind: row.kind,
    sessionId: row.session_id,
    turnId: row.turn_id,
    createdAt: row.created_at,
    expiresAt: row.expires_at,
    state: stateOf(row),
  };
}

function stateOf({ kind, is_spent, decision, reason, scope, ends_turn, expires_at }: ApprovalRow): ApprovalState {
  if (is_spent) return { type: "closed" };
  if (decision === "allow" && kind === "question")
    return { type: "allowed", isForSession: false, answer: JSON.parse(reason as string) };
  if (decision === "allow") return { type: "allowed", isForSession: scope === "session" };
  if (decision === "deny")
    return { type: "denied", reason: reason === null ? undefined : JSON.parse(reason), endsTurn: ends_turn === 1 };
  return { type: expires_at > Date.now() ? "pending" : "expired" };
}
