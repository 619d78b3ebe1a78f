import { CaretgateError, shuttingDown } from "../core/error.ts";

/**
 * What an open run is doing. One that is not `working` can be rebuilt, so it gives up its slot when that is needed:
 * a `parked` one, which waits for a client or a person, to anyone, and a `delegating` one to a subagent.
 */
export type Activity = "working" | "parked" | "delegating";

export interface Member {
  readonly owner: string;
  readonly hasOpenCalls: boolean;
  /** Ends the run, which must then `leave`. */
  evict(): void;
}

interface Waiter {
  readonly isSubagent: boolean;
  readonly admitted: () => void;
}

const RETRY_AFTER_SECONDS = 5;
/** A client cannot wait for a slot, so this share of them is kept from those who can. */
const RESERVED_SHARE = 1 / 16;

/** The slots for runs that are open upstream, the gateway's and hosted agents' alike. */
export class RunPool {
  readonly #limit: number;
  /** The one that has been at its activity the longest comes first. */
  readonly #members = new Map<Member, Activity>();
  readonly #waiters = new Map<Member, Waiter>();
  #closed = false;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** Takes a slot now, or fails as `busy`. */
  enter(member: Member): void {
    if (this.#closed) throw shuttingDown();
    if (this.#admit(member, undefined)) return;
    const message = `All ${this.#limit} runs that may be open at once are in use (see maxOpenRuns).`;
    throw new CaretgateError("busy", message, { retryAfterSeconds: RETRY_AFTER_SECONDS });
  }

  /** Takes a slot now, or else gives a promise that resolves when the member has one, or has left. */
  queue(member: Member, isSubagent: boolean): Promise<void> | undefined {
    if (this.#closed) throw shuttingDown();
    if (this.#admit(member, { isSubagent })) return undefined;
    return new Promise((admitted) => this.#waiters.set(member, { isSubagent, admitted }));
  }

  update(member: Member, activity: Activity): void {
    if (this.#members.get(member) === activity || !this.#members.delete(member)) return;
    this.#members.set(member, activity);
    if (activity !== "working") this.#admitWaiters();
  }

  leave(member: Member): void {
    this.#waiters.get(member)?.admitted();
    this.#waiters.delete(member);
    if (this.#members.delete(member)) this.#admitWaiters();
  }

  /** Everyone's, unless an owner is named. Here a run is parked while it waits for any call. */
  count(owner?: string): { open: number; parked: number } {
    const open = [...this.#members.keys()].filter((member) => owner === undefined || member.owner === owner);
    return { open: open.length, parked: open.filter(({ hasOpenCalls }) => hasOpenCalls).length };
  }

  /** Ends every run, and refuses to start another. */
  close(): void {
    this.#closed = true;
    for (const member of [...this.#waiters.keys(), ...this.#members.keys()]) member.evict();
  }

  /** Subagents go first: each has a parent that can do nothing without it. */
  #admitWaiters(): void {
    for (const isSubagent of [true, false]) {
      for (const [member, waiter] of this.#waiters) {
        if (waiter.isSubagent !== isSubagent) continue;
        if (!this.#admit(member, waiter)) break;
        this.#waiters.delete(member);
        waiter.admitted();
      }
    }
  }

  #admit(member: Member, waiter: Pick<Waiter, "isSubagent"> | undefined): boolean {
    const share = this.#limit - (waiter ? Math.round(this.#limit * RESERVED_SHARE) : 0);
    let displaced: Member | undefined;
    if (this.#members.size >= share) {
      const parked = this.#those("parked");
      if (this.#members.size - parked.length < share) {
        if (this.#members.size >= this.#limit) [displaced] = parked;
      } else {
        if (waiter?.isSubagent) [displaced] = this.#those("delegating");
        if (!displaced) return false;
      }
    }
    this.#members.set(member, "working");
    if (displaced) this.#members.delete(displaced);
    displaced?.evict();
    return true;
  }

  #those(activity: Activity): Member[] {
    return [...this.#members].flatMap(([member, doing]) => (doing === activity ? [member] : []));
  }
}
