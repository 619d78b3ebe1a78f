import type { Nodes } from "../../cluster/nodes.ts";
import { CaretgateError } from "../../core/error.ts";
import { newId } from "../../core/ids.ts";
import type {
  Approval,
  ApprovalRequest,
  Decision,
  NewEvent,
  Outcome,
  PastMessage,
  Task,
  TurnMessage,
  TurnResult,
  UnsettledTurn,
} from "../../core/session.ts";
import { provenanceOf } from "../../core/session.ts";
import type { Claim } from "../../store/idempotency.ts";
import type { Image } from "../../store/images.ts";
import type { SessionChange, SessionRow } from "../../store/session-change.ts";
import type { Changed, NewSession, SessionStore } from "../../store/sessions.ts";
import type { IfBusy } from "../definitions/define.ts";
import { lastTextOf, openCalls, outlineOf, textOf } from "./history.ts";

/** A turn, as its runner took it up. */
export interface TakenTurn extends UnsettledTurn {
  readonly session: SessionRow;
  /** It was running already, on a node that has since gone. */
  readonly isInherited: boolean;
}

/** A message on its way into a session. */
export interface Submission {
  readonly task: Task;
  /** The data of the task's images. */
  readonly images?: readonly Image[] | undefined;
  readonly claim?: Claim | undefined;
}

/** Thrown by a write for a turn that has settled, or that another node has taken over. */
export class TurnIsOver extends Error {}

export const eventsTopic = (sessionId: string): string => `events ${sessionId}`;
/** For what a session's runner must react to: an interrupt, a decision or a deletion. */
export const controlTopic = (sessionId: string): string => `control ${sessionId}`;

export const OUTCOME_UNKNOWN = "This call was cut off. It may or may not have run, and has not been run again.";
const MAX_WAITING_TURNS = 100;
const IMPORT_PART_LENGTH = 1_000_000;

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

  async submit(sessionId: string, submission: Submission, ifBusy: IfBusy): Promise<string> {
    return this.#control(sessionId, async (change) => {
      const turnId = await claimTurn(change, submission);
      const turns = await change.turns();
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
      await change.addApproval(approvalId, turn.id, request, Date.now() + timeoutMs);
      change.append({ type: "approval.requested", turnId: turn.id, approvalId, ...shown });
      return approvalId;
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

function isUndecided({ state }: Approval): boolean {
  return state.type === "pending" || state.type === "expired";
}

/** Gives the new turn's id. It comes first, so that a repeated request neither interrupts nor is refused as busy. */
async function claimTurn(change: SessionChange, { claim }: Submission): Promise<string> {
  const id = newId("turn_");
  if (claim) await change.claim(claim, id);
  return id;
}

async function enqueue(change: SessionChange, id: string, { task, images = [] }: Submission): Promise<string> {
  for (const image of images) await change.addImage(image);
  await change.addTurn({ id, task, position: change.append({ type: "turn.queued", turnId: id, ...messageOf(task) }) });
  return id;
}

function messageOf(task: Task): TurnMessage {
  const { message, images, model } = task;
  return { message, ...(images && { images }), ...(model && { model }), ...provenanceOf(task) };
}

/** A long history is several events, so that each fits a page. */
function inParts(history: readonly PastMessage[]): PastMessage[][] {
  const parts: PastMessage[][] = [];
  let room = -1;
  for (const message of history) {
    if (message.text.length > room) {
      parts.push([]);
      room = IMPORT_PART_LENGTH;
    }
    parts.at(-1)?.push(message);
    room -= message.text.length;
  }
  return parts;
}

function start(change: SessionChange, { id, task }: UnsettledTurn): void {
  change.session.turn_id = id;
  change.append({ type: "turn.started", turnId: id, ...messageOf(task) });
}

/** A turn that was still waiting starts first, so that its message is part of the history. */
async function cancelAll(change: SessionChange, turns: readonly UnsettledTurn[]): Promise<void> {
  for (const turn of turns) {
    const wasWaiting = change.session.turn_id !== turn.id;
    if (wasWaiting) start(change, turn);
    await settle(change, wasWaiting ? { ...turn, position: change.session.last_seq } : turn, "cancelled");
  }
}

async function resolve(change: SessionChange, { id, turnId, subagent }: Approval, decision: Decision): Promise<void> {
  await change.decideApproval(id, decision);
  change.append({ type: "approval.resolved", turnId, subagent, approvalId: id, ...decision });
}

/** Closes whatever the turn has left open, and ends it. */
async function settle(
  change: SessionChange,
  turn: UnsettledTurn,
  outcome: Outcome,
  ending?: TurnResult | CaretgateError,
): Promise<number> {
  const turnId = turn.id;
  const events = await outlineOf(change.events(turn.position), turnId);
  const neverRan = new Set<string>();
  for (const approval of await change.openApprovals()) {
    if (isUndecided(approval)) await resolve(change, approval, { decision: "deny", reason: "The turn ended first." });
    await change.closeApproval(approval.id);
    neverRan.add(approval.callId);
  }
  for (const { callId, subagent } of openCalls(events)) {
    const output = neverRan.has(callId) ? "This call was not run: the turn ended first." : OUTCOME_UNKNOWN;
    change.append({ type: "tool.finished", turnId, subagent, callId, output, isError: true });
  }
  const details =
    ending instanceof CaretgateError
      ? { error: { code: ending.code, message: ending.message, retryable: ending.retryable } }
      : ending;
  const said = { text: textOf(events), answer: lastTextOf(events) };
  const seq = change.append({ type: "turn.settled", turnId, outcome, ...said, ...details });
  await change.removeTurn(turnId);
  change.session.turn_id = null;
  if (outcome === "completed") change.session.completed_seq = seq;
  return seq;
}
