import type { AgentContext, ContentBlock, SessionUpdate, StopReason } from "@agentclientprotocol/sdk";
import type { StartedTurn } from "../../agents/sessions/requests.ts";
import type { Sessions } from "../../agents/sessions/sessions.ts";
import { CaretgateError } from "../../core/error.ts";
import type { SessionEvent } from "../../core/session.ts";
import { isInside } from "../../policy/paths.ts";
import { describeQuestion, errorOf, openQuestionOf } from "../watch-turn.ts";
import { askPermission, askToStop } from "./permission.ts";
import { chunk, messageOf, pastUpdateOf, updateOf } from "./updates.ts";

export const KEY_PREFIX = "acp_";

export interface Place {
  readonly agent: string;
  /** The id that the editor knows. It is the key of the hosted session, which the first prompt creates. */
  readonly key: string;
  readonly workspace: string;
}

/** The events after which a question may be all that a turn waits for. */
const MAY_LEAVE_QUESTION: ReadonlySet<SessionEvent["type"]> = new Set([
  "question.asked",
  "question.answered",
  "approval.resolved",
]);

/** One of an editor's threads. */
export class EditorSession {
  readonly #sessions: Sessions;
  readonly #client: AgentContext;
  readonly #place: Place;
  /** Resolves with the hosted session's id, if it has one, once the latest prompt has been stored. */
  #stored: Promise<string | undefined>;
  #lastSeq = 0;
  #wasPrompted = false;

  constructor(sessions: Sessions, client: AgentContext, place: Place, id?: string) {
    this.#sessions = sessions;
    this.#client = client;
    this.#place = place;
    this.#stored = Promise.resolve(id);
  }

  /** Shows the editor all that has happened so far. */
  async replay(): Promise<void> {
    const id = await this.#stored;
    for (let page = id ? await this.#sessions.events(id) : []; id && page.length > 0; ) {
      for (const event of page) {
        await this.#show(pastUpdateOf(event));
        this.#lastSeq = event.seq;
      }
      page = await this.#sessions.events(id, this.#lastSeq);
    }
  }

  async prompt(prompt: readonly ContentBlock[]): Promise<StopReason> {
    const message = { ...this.#place, ...messageOf(prompt) };
    const earlier = this.#stored;
    const starting = earlier.then(() => this.#sessions.create(message));
    this.#stored = starting.then(
      ({ id }) => id,
      () => earlier,
    );
    this.#wasPrompted = true;
    const over = new AbortController();
    return this.#watch(await starting, over.signal).finally(() => over.abort());
  }

  /** Ends the turn that this editor started, even if its prompt is still on its way to the database. */
  async cancel(): Promise<void> {
    const id = await this.#stored;
    if (id && this.#wasPrompted) await this.#sessions.interrupt(id);
  }

  async #watch({ id, turnId }: StartedTurn, over: AbortSignal): Promise<StopReason> {
    const asking = new Map<string, AbortController>();
    for await (const event of this.#sessions.follow(id, { after: this.#lastSeq })) {
      if (event.turnId !== turnId) continue;
      this.#lastSeq = Math.max(this.#lastSeq, event.seq);
      await this.#show(updateOf(event));
      // The turn goes on by itself if the other thread does.
      if (event.type === "turn.started") this.#offerToFreeFolder(id, over).catch(() => {});
      if (event.type === "approval.requested") {
        const resolved = new AbortController();
        asking.set(event.approvalId, resolved);
        // If the decision comes too late, the events that follow say so.
        this.#ask(event, AbortSignal.any([over, resolved.signal])).catch(() => {});
      }
      if (event.type === "approval.resolved") {
        asking.get(event.approvalId)?.abort();
        asking.delete(event.approvalId);
      }
      if (MAY_LEAVE_QUESTION.has(event.type) && asking.size === 0 && (await this.#showQuestion(id))) return "end_turn";
      if (event.type !== "turn.settled") continue;
      if (event.error) throw errorOf(event);
      return event.outcome === "cancelled" ? "cancelled" : "end_turn";
    }
    throw new CaretgateError("not_found", "The session was deleted during the turn.");
  }

  /** A thread that waits for a person keeps its folder, even if its editor has since been killed. */
  async #offerToFreeFolder(id: string, signal: AbortSignal): Promise<void> {
    const own = await this.#sessions.get(id);
    for (const other of await this.#sessions.list({ status: "waiting", text: KEY_PREFIX })) {
      const overlaps = isInside(other.workspace, own.workspace) || isInside(own.workspace, other.workspace);
      if (other.id === id || !other.key?.startsWith(KEY_PREFIX) || !overlaps) continue;
      if (await askToStop(this.#client, this.#place.key, other, signal)) await this.#sessions.interrupt(other.id);
    }
  }

  /** A question ends the editor's turn, so that its next prompt can be the answer. Says whether one is open. */
  async #showQuestion(id: string): Promise<boolean> {
    const open = await openQuestionOf(this.#sessions, id);
    if (open) await this.#show(chunk("agent_message_chunk", describeQuestion(open)));
    return open !== undefined;
  }

  async #ask(event: Extract<SessionEvent, { type: "approval.requested" }>, signal: AbortSignal): Promise<void> {
    const decision = await askPermission(this.#client, this.#place.key, event, signal);
    if (decision.decision === "allow")
      await this.#show({ sessionUpdate: "tool_call_update", toolCallId: event.callId, status: "in_progress" });
    await this.#sessions.decide(event.approvalId, decision);
  }

  async #show(update: SessionUpdate | undefined): Promise<void> {
    if (update) await this.#client.notify("session/update", { sessionId: this.#place.key, update });
  }
}
