import type { ClientMessage, ToolCall } from "../../core/transcript.ts";
import type { RebuildReason } from "../../runs/continuation.ts";
import type { Run } from "../../runs/run.ts";
import type { Request, Setup } from "../request.ts";
import { additionsTo, mismatch, type Parking } from "./parking.ts";

/** A run that a client drives. It is either in the hands of one request, or parked until the next one. */
export interface ClientRun {
  readonly run: Run;
  readonly setup: Setup;
  /** False if the model has said or been shown something that is not in the client's history. */
  canCheckpoint: boolean;
  /** The conversation that held this history under another system prompt. */
  readonly replaces?: string | undefined;
  /** Calls that the model has made and the client has not been shown yet. */
  readonly unshown: ToolCall[];
}

/** Whether a request goes on with a parked run. One that names none has no reason not to. */
export type Claim =
  | { readonly type: "claimed"; readonly held: ClientRun; readonly added: readonly ClientMessage[] }
  | { readonly type: "missed"; readonly reason?: RebuildReason | undefined };

/** A client may send each call of one reply back in a message of its own. This many of those are looked through. */
const MAX_ECHO_MESSAGES = 128;

/** The runs that wait for a client's tool results. */
export class ParkedRuns {
  readonly #parkings = new Map<ClientRun, Parking>();
  readonly #byCallId = new Map<string, ClientRun>();
  readonly #byHistory = new Map<string, Set<ClientRun>>();
  readonly #watched = new WeakSet<ClientRun>();

  park(held: ClientRun, parking: Parking): void {
    if (held.run.isOver) return;
    const { digest } = parking.before;
    this.#parkings.set(held, parking);
    for (const { id } of parking.calls) this.#byCallId.set(id, held);
    this.#byHistory.set(digest, (this.#byHistory.get(digest) ?? new Set()).add(held));
    if (!this.#watched.has(held)) this.#watch(held);
    held.run.activity = "parked";
  }

  /**
   * Takes the parked run whose calls the request answers, if there is one. If the client has gone past them in a way
   * that the run cannot follow, the run is cancelled, and the reason given.
   */
  claim(request: Request): Claim {
    const named = this.#namedBy(request);
    // A subagent inherits its parent's history with a made-up result. The true one is still to come.
    if (named && named.setup.branch !== request.setup.branch) return { type: "missed", reason: "other_branch" };

    const candidates = (named ? [named] : this.#waitingOn(request)).flatMap((held) => {
      const added = additionsTo(this.#parkings.get(held) as Parking, request);
      const reason = added ? mismatch(held.setup, added, request) : "history_changed";
      return added || named ? [{ held, added, reason }] : [];
    });
    const fitting = candidates.filter(({ reason }) => !reason);
    const [only, other] = fitting.length > 0 ? fitting : candidates;
    if (!only || other) return { type: "missed", reason: only && "ambiguous_calls" };

    const { held, added, reason } = only;
    this.#forget(held);
    if (added && !reason) return { type: "claimed", held, added };
    held.run.cancel();
    return { type: "missed", reason };
  }

  #namedBy({ messages, setup }: Request): ClientRun | undefined {
    const result = messages.findLast((message) => message.role === "tool" && this.#byCallId.has(message.callId));
    const held = result?.role === "tool" ? this.#byCallId.get(result.callId) : undefined;
    return held?.setup.owner === setup.owner ? held : undefined;
  }

  /** For a client that does not keep our ids: the runs that wait on its history as it was before the last reply. */
  #waitingOn({ messages, firstNewIndex, digest, setup }: Request): ClientRun[] {
    if (messages[firstNewIndex]?.role !== "tool") return [];
    const found: ClientRun[] = [];
    for (let at = firstNewIndex - 1; at >= Math.max(0, firstNewIndex - MAX_ECHO_MESSAGES); at--) {
      if (messages[at]?.role === "assistant") found.push(...(this.#byHistory.get(digest.outlineAt(at).digest) ?? []));
    }
    return found.filter((held) => held.setup.branch === setup.branch);
  }

  #watch(held: ClientRun): void {
    this.#watched.add(held);
    void held.run.ended.then(() => this.#forget(held));
  }

  #forget(held: ClientRun): void {
    const parking = this.#parkings.get(held);
    if (!parking) return;
    this.#parkings.delete(held);
    for (const { id } of parking.calls) this.#byCallId.delete(id);
    const sharing = this.#byHistory.get(parking.before.digest);
    if (sharing?.delete(held) && sharing.size === 0) this.#byHistory.delete(parking.before.digest);
  }
}
