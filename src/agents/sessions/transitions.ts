// The steps of which the journal's transactions are made.
import { isDeepStrictEqual } from "node:util";
import { OUTCOME_UNKNOWN, TURN_ENDED_FIRST } from "../../core/call-outcome.ts";
import { CaretgateError } from "../../core/error.ts";
import { newId } from "../../core/ids.ts";
import type {
  Answer,
  Approval,
  Decision,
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
import type { SessionChange } from "../../store/session-change.ts";
import { lastTextOf, openCalls, outlineOf, textOf } from "./history.ts";

/** A message on its way into a session. */
export interface Submission {
  readonly task: Task;
  /** The data of the task's images. */
  readonly images?: readonly Image[] | undefined;
  readonly claim?: Claim | undefined;
  /** It is not the answer to a question, whatever else it is. */
  readonly newTurn?: boolean | undefined;
}

const IMPORT_PART_LENGTH = 1_000_000;

export function isUndecided({ state }: Approval): boolean {
  return state.type === "pending" || state.type === "expired";
}

export async function openQuestions(change: SessionChange): Promise<Approval[]> {
  return (await change.openApprovals()).filter(({ kind, state }) => kind === "question" && state.type === "pending");
}

/** Whether a message asks for nothing that the running turn could not give it. */
export function isPlain({ task, newTurn }: Submission, running: Task): boolean {
  const agrees = (field: "model" | "outputSchema"): boolean =>
    !task[field] || isDeepStrictEqual(task[field], running[field]);
  return !newTurn && !task.call && !task.images && agrees("model") && agrees("outputSchema");
}

export async function answer(change: SessionChange, { id, turnId, subagent }: Approval, given: Answer): Promise<void> {
  await change.decideApproval(id, { decision: "allow", reason: given.answer });
  change.append({ type: "question.answered", turnId, subagent, questionId: id, ...given });
}

/** Gives the turn's id. It comes first, so that a repeated request neither interrupts nor is refused as busy. */
export async function claimTurn(change: SessionChange, { claim }: Submission, id = newId("turn_")): Promise<string> {
  if (claim) await change.claim(claim, id);
  return id;
}

export async function enqueue(change: SessionChange, id: string, { task, images = [] }: Submission): Promise<string> {
  for (const image of images) await change.addImage(image);
  await change.addTurn({ id, task, position: change.append({ type: "turn.queued", turnId: id, ...messageOf(task) }) });
  return id;
}

function messageOf(task: Task): TurnMessage {
  const { message, images, model } = task;
  return { message, ...(images && { images }), ...(model && { model }), ...provenanceOf(task) };
}

/** A long history is several events, so that each fits a page. */
export function inParts(history: readonly PastMessage[]): PastMessage[][] {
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

export function start(change: SessionChange, { id, task }: UnsettledTurn): void {
  change.session.turn_id = id;
  change.append({ type: "turn.started", turnId: id, ...messageOf(task) });
}

/** A turn that was still waiting starts first, so that its message is part of the history. */
export async function cancelAll(change: SessionChange, turns: readonly UnsettledTurn[]): Promise<void> {
  for (const turn of turns) {
    const wasWaiting = change.session.turn_id !== turn.id;
    if (wasWaiting) start(change, turn);
    await settle(change, wasWaiting ? { ...turn, position: change.session.last_seq } : turn, "cancelled");
  }
}

export async function resolve(
  change: SessionChange,
  { id, kind, turnId, subagent }: Approval,
  decision: Decision,
): Promise<void> {
  await change.decideApproval(id, decision);
  if (kind === "question")
    change.append({ type: "question.answered", turnId, subagent, questionId: id, reason: decision.reason });
  else change.append({ type: "approval.resolved", turnId, subagent, approvalId: id, ...decision });
}

/** Closes whatever the turn has left open, and ends it. */
export async function settle(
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
    const output = neverRan.has(callId) ? TURN_ENDED_FIRST : OUTCOME_UNKNOWN;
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
