import { CaretgateError, shuttingDown } from "../../core/error.ts";
import type { ToolCall } from "../../core/transcript.ts";
import type { TurnDriver } from "../../core/turn/driver.ts";
import type { RebuildReason } from "../../runs/continuation.ts";
import type { Request, Setup } from "../request.ts";
import { mismatch, type Parking } from "./parking.ts";

export interface OpenRun {
  readonly turn: TurnDriver;
  readonly setup: Setup;
  /** Is shared by a run and those that continue from its checkpoints. */
  readonly conversation: string;
  /** False if the model has said or been shown something that is not in the client's history, and must not be kept. */
  canCheckpoint: boolean;
  /** Calls that the model has made and the client has not been shown yet. */
  readonly unshown: ToolCall[];
}

export interface Parked extends Parking {
  readonly run: OpenRun;
}

const RETRY_AFTER_SECONDS = 5;

/** Every run that is open upstream. A run is either in the hands of one request, or parked until the next one. */
export class OpenRuns {
  readonly #limit: number;
  readonly #all = new Set<OpenRun>();
  /** Longest parked first. */
  readonly #parked = new Map<OpenRun, Parked>();
  readonly #byCallId = new Map<string, Parked>();
  #closed = false;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** Starts a run if there is room. A parked run gives way to new work, since it can be rebuilt. */
  open(about: Omit<OpenRun, "turn" | "unshown">, start: () => TurnDriver): OpenRun {
    if (this.#closed) throw shuttingDown();
    if (this.#all.size >= this.#limit) {
      const [longestParked] = this.#parked.keys();
      if (!longestParked) {
        const message = `All ${this.#limit} runs that may be open at once are in use (see maxOpenRuns).`;
        throw new CaretgateError("busy", message, { retryAfterSeconds: RETRY_AFTER_SECONDS });
      }
      this.release(longestParked);
    }
    const run: OpenRun = { ...about, turn: start(), unshown: [] };
    this.#all.add(run);
    void run.turn.ended.then(() => this.release(run));
    return run;
  }

  park(run: OpenRun, about: Parking): void {
    if (run.turn.isOver) return;
    const parking = { ...about, run };
    this.#parked.set(run, parking);
    for (const id of parking.callIds) this.#byCallId.set(id, parking);
  }

  /**
   * Takes the parked run whose calls the request answers, if there is one. If the client has gone past them in a way
   * that the run cannot follow, the run is released, and the reason given.
   */
  claim(request: Request): Parked | RebuildReason | undefined {
    const parking = this.#namedBy(request);
    if (!parking || parking.run.setup.owner !== request.setup.owner) return undefined;
    // A subagent inherits its parent's history with a made-up result. The true one is still to come.
    if (parking.run.setup.branch !== request.setup.branch) return "other_branch";

    const reason = mismatch(parking, parking.run.setup, request);
    if (reason) this.release(parking.run);
    else this.#unpark(parking.run);
    return reason ?? parking;
  }

  release(run: OpenRun): void {
    this.#unpark(run);
    this.#all.delete(run);
    run.turn.cancel();
  }

  count(owner: string | undefined): { open: number; parked: number } {
    const open = [...this.#all].filter(({ setup }) => owner === undefined || setup.owner === owner);
    return { open: open.length, parked: open.filter((run) => this.#parked.has(run)).length };
  }

  close(): void {
    this.#closed = true;
    for (const run of this.#all) this.release(run);
  }

  #namedBy({ messages }: Request): Parked | undefined {
    const result = messages.findLast((message) => message.role === "tool" && this.#byCallId.has(message.callId));
    return result?.role === "tool" ? this.#byCallId.get(result.callId) : undefined;
  }

  #unpark(run: OpenRun): void {
    for (const id of this.#parked.get(run)?.callIds ?? []) this.#byCallId.delete(id);
    this.#parked.delete(run);
  }
}
