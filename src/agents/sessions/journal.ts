import type { Nodes } from "../../cluster/nodes.ts";
import { CaretgateError } from "../../core/error.ts";
import { newId } from "../../core/ids.ts";
import type {
  Answer,
  Approval,
  ApprovalRequest,
  Decision,
  NewEvent,
  PastMessage,
  Question,
  TurnResult,
  UnsettledTurn,
} from "../../core/session.ts";
import { provenanceOf } from "../../core/session.ts";
import type { SessionChange, SessionRow } from "../../store/session-change.ts";
import type { Changed, NewSession, SessionStore } from "../../store/sessions.ts";
import type { IfBusy } from "../definitions/define.ts";
import {
  answer,
  cancelAll,
  claimTurn,
  enqueue,
  inParts,
  isPlain,
  isUndecided,
  openQuestions,
  resolve,
  type Submission,
  settle,
  start,
} from "./transitions.ts";

/** A turn, as its runner took it up. */
export interface TakenTurn extends UnsettledTurn {
  readonly session: SessionRow;
  /** It was running already, on a node that has since gone. */
  readonly isInherited: boolean;
}

/** Thrown by a write for a turn that has settled, or that another node has taken over. */
export class TurnIsOver extends Error {}

export const eventsTopic = (sessionId: string): string => `events ${sessionId}`;
/** For what a session's runner must react to: an interrupt, a decision or a deletion. */
export const controlTopic = (sessionId: string): string => `control ${sessionId}`;

const MAX_WAITING_TURNS = 100;

/** Every way in which a session changes. Each is one transaction, and any node may make it. */
export class Journal {
  readonly #store: SessionStore;
  readonly #nodes: Nodes;
  readonly #onEvents: (change: SessionChange) => void;

  constructor(store: SessionStore, nodes: Nodes, onEvents: (change: SessionChange) => void) {
    this.#store = store;
    this.#nodes = nodes;
    this.#onEvents = onEvents;
  }

  /** Gives the first turn's id, or nothing if the session's key is taken. */
  async create(
    session: NewSession,
    history: readonly PastMessage[],
    submission: Submission,
  ): Promise<string | undefined> {
    const created = await this.#store.create(session, async (change) => {
      const turnId = await claimTurn(change, submission);
      for (const messages of inParts(history)) change.append({ type: "history.imported", messages });
      return enqueue(change, turnId, submission);
    });
    return created && this.#announce(created);
  }

  /** Gives the id of the message's turn: a new one, or the one whose question it answers. */
  async submit(sessionId: string, submission: Submission, ifBusy: IfBusy): Promise<string> {
    return this.#control(sessionId, async (change) => {
      const turns = await change.turns();
      const question = turns[0] && isPlain(submission, turns[0].task) ? (await openQuestions(change))[0] : undefined;
      const turnId = await claimTurn(change, submission, question?.turnId);
      if (question) {
        await answer(change, question, { answer: submission.task.message, ...provenanceOf(submission.task) });
        return turnId;
      }
      if (ifBusy === "reject" && turns.length > 0) throw new CaretgateError("conflict", "The session is busy.");
      if (ifBusy === "interrupt") await cancelAll(change, turns);
      else if (turns.length > MAX_WAITING_TURNS) {
        throw new CaretgateError("rate_limited", `The session already has ${MAX_WAITING_TURNS} messages waiting.`);
      }
      return enqueue(change, turnId, submission);
    });
  }

  /** Settles the running turn and those that wait, here and now. Their runner finds out, and stops. */
  interrupt(sessionId: string): Promise<boolean> {
    return this.#control(sessionId, async (change) => {
      const turns = await change.turns();
      await cancelAll(change, turns);
      return turns.length > 0;
    });
  }

  /** Says whether the approval was still open. */
  decide({ id, sessionId }: Approval, decision: Decision): Promise<boolean> {
    return this.#control(sessionId, async (change) => {
      const approval = (await change.openApprovals()).find((open) => open.id === id && isUndecided(open));
      await change.turns();
      if (approval) await resolve(change, approval, decision);
      return approval !== undefined;
    });
  }

  /** Says whether the question was still open. */
  answer({ id, sessionId }: Approval, given: Answer): Promise<boolean> {
    return this.#control(sessionId, async (change) => {
      const question = (await openQuestions(change)).find((open) => open.id === id);
      await change.turns();
      if (question) await answer(change, question, given);
      return question !== undefined;
    });
  }

  /**
   * Makes this node the session's runner, if it has none or that is still `deadRunner`, and takes up the next turn.
   * With no turn left, it gives the session up.
   */
  async takeTurn(sessionId: string, deadRunner: string | null): Promise<TakenTurn | undefined> {
    const taken = await this.#store.change(sessionId, async (change) => {
      const { session } = change;
      if (![null, deadRunner, this.#nodes.id].includes(session.runner)) return undefined;
      const [turn] = await change.turns();
      const isInherited = session.turn_id !== null;
      session.runner = turn ? this.#nodes.id : null;
      if (turn && !isInherited) start(change, turn);
      return turn && { ...turn, session, isInherited };
    });
    return taken && this.#announce(taken);
  }

  /** Lets another node take the session up at once, instead of when this one has gone. */
  async release(sessionId: string): Promise<void> {
    await this.#store.change(sessionId, async ({ session }) => {
      if (session.runner === this.#nodes.id) session.runner = null;
    });
  }

  record(turn: TakenTurn, events: readonly NewEvent[]): Promise<void> {
    return this.#inTurn(turn, async (change) => {
      for (const event of events) change.append({ ...event, turnId: turn.id });
    });
  }

  requestApproval(turn: TakenTurn, request: ApprovalRequest, timeoutMs: number): Promise<string> {
    const { basis: _basis, isUnconfined: _isUnconfined, ...shown } = request;
    return this.#inTurn(turn, async (change) => {
      const approvalId = newId("apr_");
      await change.addApproval(
        { id: approvalId, kind: "approval", turnId: turn.id, expiresAt: Date.now() + timeoutMs },
        request,
      );
      change.append({ type: "approval.requested", turnId: turn.id, approvalId, ...shown });
      return approvalId;
    });
  }

  ask(
    turn: TakenTurn,
    call: Pick<ApprovalRequest, "callId" | "tool" | "subagent">,
    question: Question,
    timeoutMs: number,
  ): Promise<string> {
    const { callId, subagent } = call;
    return this.#inTurn(turn, async (change) => {
      const [id, turnId] = [newId("qst_"), turn.id];
      const request = { ...call, args: question, isUnconfined: false };
      await change.addApproval({ id, kind: "question", turnId, expiresAt: Date.now() + timeoutMs }, request);
      change.append({ type: "question.asked", turnId, subagent, questionId: id, callId, ...question });
      return id;
    });
  }

  /** Comes before acting on a decision, so that a crash cannot make one approval cover two calls. */
  closeApproval(turn: TakenTurn, id: string, covers?: string): Promise<void> {
    return this.#inTurn(turn, (change) => change.closeApproval(id, covers));
  }

  openApprovals(turn: TakenTurn): Promise<readonly Approval[]> {
    return this.#inTurn(turn, (change) => change.openApprovals());
  }

  /** `isQueued` is asked within the transaction, so that of two changes at once the later one stands. */
  setQueued(turn: TakenTurn, isQueued: () => boolean): Promise<void> {
    return this.#inTurn(turn, (change) => change.setQueued(turn.id, isQueued()));
  }

  /** Whether it waits for a person or a slot. Only such a turn outlasts its node: any other may be in mid-call. */
  isWaiting(turn: TakenTurn): Promise<boolean> {
    return this.#inTurn(
      turn,
      async (change) =>
        (await change.openApprovals()).length > 0 || (await change.turns()).some(({ isQueued }) => isQueued),
    );
  }

  /** Gives the number of the turn's last event. */
  settle(turn: TakenTurn, ending?: TurnResult | CaretgateError): Promise<number> {
    const outcome = ending instanceof CaretgateError ? "failed" : "completed";
    return this.#inTurn(turn, (change) => settle(change, turn, outcome, ending));
  }

  async #inTurn<T>({ id, session, task }: TakenTurn, apply: (change: SessionChange) => Promise<T>): Promise<T> {
    const changed = await this.#store.change(session.id, (change) => {
      if (change.session.turn_id !== id || change.session.runner !== this.#nodes.id) throw new TurnIsOver();
      change.tasks.set(id, task);
      return apply(change);
    });
    if (!changed) throw new TurnIsOver();
    return this.#announce(changed);
  }

  async #control<T>(sessionId: string, apply: (change: SessionChange) => Promise<T>): Promise<T> {
    const changed = await this.#store.change(sessionId, apply);
    if (!changed) throw noSuchSession(sessionId);
    this.#nodes.publish(controlTopic(sessionId));
    return this.#announce(changed);
  }

  #announce<T>({ result, change }: Changed<T>): T {
    if (change.appended.length > 0) {
      this.#nodes.publish(eventsTopic(change.session.id));
      this.#onEvents(change);
    }
    return result;
  }
}

export function noSuchSession(id: string): CaretgateError {
  return new CaretgateError("not_found", `You have no session "${id}".`);
}
